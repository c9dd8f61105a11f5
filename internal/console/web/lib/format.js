// Numbers, times and names, as people read them.

export const number = (n, decimals = 0) => n.toLocaleString('en', { maximumFractionDigits: decimals });

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

export function duration(seconds) {
  if (seconds < 10) return `${number(Math.max(seconds, 0), seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  for (const [unit, size, lesser, lesserSize] of [['d', 86400, 'h', 3600], ['h', 3600, 'min', 60], ['min', 60, 's', 1]]) {
    const rest = Math.floor(whole % size / lesserSize);
    if (whole >= size) return `${number(Math.floor(whole / size))} ${unit}${rest ? ` ${rest} ${lesser}` : ''}`;
  }
  return `${whole} s`;
}

export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

function scaled(n, base, units) {
  const power = Math.min(Math.max(Math.floor(Math.log(n) / Math.log(base) + 1e-9), 0), units.length - 1);
  return `${number(n / base ** power, 1)} ${units[power]}`;
}

export const bytes = n => scaled(n, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);

export const bandwidth = n => scaled(n, 1000, ['bit/s', 'kbit/s', 'Mbit/s', 'Gbit/s', 'Tbit/s']);

export const clock = (time, seconds = false) => new Date(time).toLocaleTimeString('en-GB', { timeStyle: seconds ? 'medium' : 'short' });

export const day = time => new Date(time).toLocaleDateString('en-GB', { day: 'numeric', month: 'short' });

/** A time of day, with its date unless that is today. */
export function moment(time, seconds = true) {
  const today = new Date(time).toDateString() === new Date().toDateString();
  return today ? clock(time, seconds) : `${day(time)}, ${clock(time, seconds)}`;
}

/** The part of a DN, or of a token's ISSUER,SUBJECT, that tells people apart. An admin's link has only the uid that asked for it. */
export function person(name) {
  if (/^uid:\d+$/.test(name)) return 'local';
  const commonNames = [...name.matchAll(/\/CN=([^/]+)/g)].map(match => match[1]);
  return commonNames.findLast(cn => !/^\d+$/.test(cn)) ?? name.replace(/^https:\/\/[^,]*,/, '');
}

/** One of the gateway's messages, which start in lower case and have no full stop. */
export const sentence = text => text.replace(/^[a-z]+(?=[ ,:])/, word => word[0].toUpperCase() + word.slice(1)).replace(/[^.!?]$/, '$&.');
