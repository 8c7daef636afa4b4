// Small helpers that the other scripts share. All text goes into the page as text, and never as markup.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function download(name, blob) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// The pictures come last in the file, so the page is usable before they have all been read.
const wholePage = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

// A browser can be set to refuse storage. Each of these then says that it failed, and the page works without.
function stored(storageName, key) {
  try {
    return JSON.parse(window[storageName].getItem(key));
  } catch {
    return null;
  }
}

function store(storageName, key, value) {
  try {
    window[storageName].setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
