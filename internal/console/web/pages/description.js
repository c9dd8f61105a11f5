// What a job asked for, and the text in which it did.

import { h } from '../lib/dom.js';
import { bytes, duration, number } from '../lib/format.js';
import { card, facts, problem } from '../lib/parts.js';

// A description may be megabytes long, and a browser lays that out slowly.
const longest = 100000;

const clipped = text => text.length > longest ? `${text.slice(0, longest)}…` : text;

const shellWord = word => /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

const lines = texts => texts.length > 0 && h('code.lines', {}, clipped(texts.join('\n')));

const transfers = (all = [], arrow) => lines(all.map(({ path, url }) => url ? `${path} ${arrow} ${url}` : path));

/** Gives each element a line, unless the XML came indented. */
function indented(text) {
  if (!text.startsWith('<') || /\n[ \t]+</.test(text)) return text;
  let depth = 0;
  return text.split(/(?<=>)\n?(?=<)/).map(line => {
    if (line.startsWith('</')) depth--;
    const indent = '  '.repeat(Math.min(Math.max(depth, 0), 20));
    if (!/^<[/?!]|\/>$|<\//.test(line)) depth++;
    return indent + line;
  }).join('\n');
}

export const descriptionCard = (spec, { value, error }) => card('Description',
  facts([
    ['Command', spec.executable && lines([[spec.executable, ...spec.arguments ?? []].map(shellWord).join(' ')])],
    ['Application', spec.application],
    ['Project', spec.project],
    ['Slots', number(spec.slots || 1)],
    ['GPUs', spec.gpus],
    ['Time limit', spec.wall_time_s && duration(spec.wall_time_s)],
    ['Memory', spec.memory_bytes && bytes(spec.memory_bytes)],
    ['Queues', spec.queues?.join(', ')],
    ['Requirements', spec.wishes?.requirements],
    ['Reservation', spec.wishes?.reservation],
    ['Environment', lines(Object.entries(spec.environment ?? {}).map(([name, text]) => `${name}=${shellWord(text)}`))],
    ['Inputs', transfers(spec.stage_in, '←')],
    ['Outputs', transfers(spec.stage_out, '→')],
  ]),
  error ? problem(error.message) : h('details', {},
    h('summary', {}, `The whole text (${value.language.toUpperCase()})`), h('pre', { tabindex: 0 }, indented(clipped(value.text)))));
