// Unpacks a signal's pictures, and saves them as a file of their own.
//
// They stand at the end of the page, each as SVG that was deflated and put in Base64, and are unpacked only when shown.

const PNG_PIXELS_PER_PIXEL = 3;
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

async function packedPicture(id) {
  return document.getElementById(`p-${id}`) ?? (await wholePage.then(() => document.getElementById(`p-${id}`)));
}

// The markup of the pictures with some id, or null if the page has none.
async function unpackedPicture(id) {
  const packed = await packedPicture(id);
  if (!packed) return null;
  // The parser may still be in the middle of the page's last element.
  if (!packed.nextSibling) await wholePage;
  const bytes = Uint8Array.from(atob(packed.textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

// What shows a signal: each of its sightings, or else its own pictures, or else those of its group.
async function sightingsOf(signal) {
  const sightings = signal.sightings ?? [{ id: signal.id }];
  const found = await Promise.all(sightings.map(async (sighting) => ({ ...sighting, markup: await unpackedPicture(sighting.id) })));
  if (found[0].markup || !signal.leader) return found;
  const markup = await unpackedPicture(signal.leader);
  if (!markup) return found;
  const caption = `These pictures are of another hit of its group, the ${(await packedPicture(signal.leader)).dataset.title}.`;
  return [{ id: signal.id, caption, isOfGroup: true, markup }];
}

// The first two waterfalls, without their axes.
function thumbnailsIn(markup) {
  return [...markup.matchAll(/<image class="data"[^>]* href="([^"]*)"/g)].slice(0, 2).map(([, address]) => address);
}

// What the page says of where its data come from.
function provenance() {
  const facts = [...document.querySelectorAll("dt")].filter((name) => /^(Recording|Source|Start|Scan 1 .*)$/.test(name.textContent));
  return facts.map((name) => `${name.textContent}: ${name.nextSibling.textContent.split("; hits")[0]}`).join("; ");
}

// Puts the plots of some figures into one SVG document, a figure to a row, under a heading. It is to be shown at
// `scale` times its size.
function standaloneSvg(heading, figures, scale) {
  const svgElement = (tag, attributes, ...children) => {
    const made = document.createElementNS(SVG_NAMESPACE, tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
  };
  const LINE_HEIGHT = 22;
  const parts = [];
  let [width, top] = [0, 0];
  const addLine = (text, className) => {
    top += LINE_HEIGHT;
    parts.push(svgElement("text", { x: 10, y: top - 6, class: className }, text));
    width = Math.max(width, 20 + 7 * text.length);
  };
  addLine(heading, "title");
  if (provenance()) addLine(provenance(), "");
  for (const figure of figures) {
    if (figure.dataset.caption) addLine(figure.dataset.caption, "");
    let [left, height] = [0, 0];
    for (const plot of figure.querySelectorAll(".plot")) {
      const [plotWidth, before, after] = ["width", "padding-left", "padding-right"].map((name) => parseFloat(plot.style.getPropertyValue(name)));
      const place = { x: left + before, y: top, width: plotWidth - before - after, height: plot.getAttribute("height") };
      parts.push(svgElement("svg", { ...place, overflow: "visible" }, ...plot.cloneNode(true).childNodes));
      left += plotWidth;
      height = Math.max(height, +place.height);
    }
    width = Math.max(width, left);
    top += height;
  }
  // The width of a curve is in the screen's pixels, and so does not grow with the picture.
  const curves = `svg polyline { stroke-width: ${1.3 * scale}; } svg .track { stroke-dasharray: ${5 * scale} ${4 * scale}; }`;
  const style = svgElement("style", {}, document.getElementById("plot-style").textContent, curves);
  const paper = svgElement("path", { d: `M0 0H${width}V${top}H0z`, fill: "#fff" });
  const root = svgElement("svg", { width, height: top, viewBox: `0 0 ${width} ${top}`, color: "#000" }, style, paper, ...parts);
  return { width, height: top, blob: new Blob([new XMLSerializer().serializeToString(root)], { type: "image/svg+xml" }) };
}

async function pngOf({ width, height, blob }) {
  const image = element("img", { src: URL.createObjectURL(blob) });
  await image.decode();
  const canvas = element("canvas", { width: PNG_PIXELS_PER_PIXEL * width, height: PNG_PIXELS_PER_PIXEL * height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve));
}
