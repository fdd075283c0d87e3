// @ts-check
// Reading and writing numbers. Times and shares come out as in the tables that memprof writes.

/**
 * @param {string | undefined} list with commas between, and nothing for a zero
 * @returns {number[]}
 */
function numbersOf(list) {
  return list === undefined ? [] : list.split(",").map(Number);
}

/** @param {number[]} values */
function sumOf(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/** @param {number} count */
function withCommas(count) {
  return Math.round(count).toLocaleString("en-US");
}

/**
 * 1,200 as "1.2K".
 * @param {number} count
 */
function compact(count) {
  return count.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * As toFixed, but a half goes to the even digit, as it does in C++.
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
  const isHalf = (value * 2 ** (decimals + 1)) % 2 === 1;
  const scale = 10 ** decimals;
  return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

/**
 * Something is never rounded to nothing, nor most to all.
 * @param {number} share
 */
function percent(share, decimals = 1) {
  const step = 10 ** -decimals;
  const value = 100 * share;
  if (value > 0 && value < step / 2) {
    return `<${fixed(step, decimals)}%`;
  }
  if (value < 100 && value >= 100 - step / 2) {
    return `>${fixed(100 - step, decimals)}%`;
  }
  return `${fixed(value, decimals)}%`;
}

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  const milliseconds = nanoseconds / 1e6;
  if (milliseconds < 0.05) {
    return nanoseconds === 0 ? "0" : "<0.1 ms";
  }
  if (milliseconds < 999.5) {
    return `${fixed(milliseconds, milliseconds < 9.95 ? 1 : 0)} ms`;
  }
  return `${fixed(milliseconds / 1000, milliseconds < 99995 ? 2 : 0)} s`;
}
