// Turns what was typed into a column's filter into a test of a cell's text.

const POWERS_OF_PREFIXES = { "": 0, k: 3, m: 6, g: 9 };

// A typed number, with the value of its last digit, or null. A unit may follow. Its `m` is mega, except in `mHz`.
// `otherPower` serves if it has no prefix of its own.
function quantityOf(typed, otherPower = 0) {
  const compact = typed.replace(/[\s'_]/g, "").replaceAll("\u2212", "-");
  const hasThousands = /,.*[,.]/.test(compact);
  const plain = hasThousands ? compact.replaceAll(",", "") : compact.replace(",", ".");
  const parts = /^([+-]?(?=\.?\d)\d*(?:\.(\d*))?)(?:e([+-]?\d+))?([kmg]?)(?:hz(?:\/s²?)?|s|db-?hz|sigma|σ|°)?$/i.exec(plain);
  if (!parts) return null;
  const [, digits, decimals = "", exponent = 0, prefix] = parts;
  const power = /mHz|ms$/.test(plain) ? -3 : prefix ? POWERS_OF_PREFIXES[prefix.toLowerCase()] : otherPower;
  return { value: Number(`${digits}e${+exponent + power}`), step: 10 ** (+exponent + power - decimals.length), power };
}

// A number matches if rounding it, or cutting it short, gives the digits that were typed.
function hasDigitsOf({ value, step }) {
  const direction = value < 0 || Object.is(value, -0) ? -1 : 1;
  return (number) => {
    const beyond = (direction * (number - value)) / step;
    return beyond >= -0.501 && beyond < 0.999;
  };
}

// A unit on one end serves both if that makes the range narrower, as in `1420.1..1420.2M`.
function rangeOf(firstText, secondText) {
  const [first, second] = [firstText, secondText].map((text) => quantityOf(text));
  if (!firstText.trim()) return second && [-Infinity, second.value];
  if (!secondText.trim()) return first && [first.value, Infinity];
  if (!first || !second) return null;
  const apart = [first.value, second.value];
  const shared = [quantityOf(firstText, second.power).value, quantityOf(secondText, first.power).value];
  const width = ([a, b]) => Math.abs(a - b);
  return (width(shared) < width(apart) ? shared : apart).sort((a, b) => a - b);
}

const COMPARISONS = {
  "<": (a, b) => a < b,
  ">": (a, b) => a > b,
  "<=": (a, b) => a <= b,
  ">=": (a, b) => a >= b,
  "≤": (a, b) => a <= b,
  "≥": (a, b) => a >= b,
  "=": (a, b) => a === b,
};

function numberTestOf(text) {
  const comparisons = text.split(/\s+(?=[<>≤≥])/);
  if (comparisons.length > 1) {
    const tests = comparisons.map(numberTestOf);
    return tests.every(Boolean) ? (number) => tests.every((test) => test(number)) : null;
  }
  const [, sign, rest] = /^(<=|>=|[<>≤≥=]|)(.*)$/s.exec(text);
  const ends = rest.split(/\.{2,3}|…|(?<=[\dkmgz])\s*[-–]\s*(?=\d)/i);
  if (!sign && ends.length === 2) {
    const range = rangeOf(...ends);
    return range && ((number) => range[0] <= number && number <= range[1]);
  }
  const quantity = quantityOf(rest);
  return quantity && (sign ? (number) => COMPARISONS[sign](number, quantity.value) : hasDigitsOf(quantity));
}

// Returns null if the column holds numbers, and what was typed is no test of one.
function filterOf(typed, isText) {
  const text = typed.trim();
  if (text === "!") return (cell) => cell === "";
  if (text.startsWith("!")) {
    const passes = filterOf(text.slice(1), isText);
    return passes && ((cell) => !passes(cell));
  }
  if (isText) return (cell) => cell.toLowerCase().includes(text.toLowerCase());
  const test = numberTestOf(text);
  return test && ((cell) => cell !== "" && test(Number(cell)));
}
