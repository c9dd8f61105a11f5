// The pieces that several pages share.

import { h } from './dom.js';
import { moment, person, sentence } from './format.js';

export const heading = (title, ...beside) => h('div.heading', {}, h('h1', {}, title), beside);

export const card = (title, ...content) => h('section.card', { 'data-key': title }, h('h2', {}, title), content);

export const empty = (title, ...advice) => h('div.empty', {}, h('strong', {}, title), h('p', {}, advice));

/** Shows what the gateway quotes in backticks as code. */
const quoted = text => text.split('`').map((part, i) => i % 2 ? h('code', {}, part) : part);

export const problem = (message, ...more) => h('p.problem', { role: 'alert' }, quoted([sentence(message), ...more].filter(Boolean).join(' ')));

/** A tone is good, busy, warn, bad or quiet. */
export const badge = (text, tone) => h('span.badge', { class: tone }, text);

const stateTones = {
  'staging-in': 'busy', running: 'busy', 'staging-out': 'busy', waiting: 'warn', queued: 'warn', suspended: 'warn', finished: 'good', failed: 'bad',
};

export const toneOf = state => stateTones[state] ?? 'quiet';

/** A job that finished has run, which is not to say that it succeeded. */
export const stateBadge = job => job.state === 'finished' && job.exit_code
  ? badge(`finished, exit ${job.exit_code}`, 'bad') : badge(job.state, toneOf(job.state));

export const isFinal = job => ['finished', 'failed', 'cancelled'].includes(job.state);

export const when = (time, seconds) => h('time', { datetime: time, title: new Date(time).toString() }, moment(time, seconds));

export const who = name => h('span', { title: name }, person(name));

/** Rows are [term, value]. One with no value is left out. */
export const facts = rows => h('dl.facts', {}, rows.filter(([, value]) => value || value === 0)
  .map(([term, value]) => h('div', { 'data-key': term }, h('dt', {}, term), h('dd', {}, value))));

/** Columns are {title, cell, class}. On a phone each row becomes a block, and its cells carry the titles. */
export function table(columns, rows, keyOf = () => '') {
  columns = columns.filter(Boolean);
  return h('table', {},
    h('thead', {}, h('tr', {}, columns.map(column => h('th', { scope: 'col', class: column.class }, column.title)))),
    h('tbody', {}, rows.map((row, i) => h('tr', { 'data-key': keyOf(row) },
      columns.map(column => h('td', { class: column.class, 'data-title': column.title }, column.cell(row, i)))))));
}

/** Links of which one is chosen. Options maps each value to its words. */
export const choices = (label, options, chosen, hrefOf) => h('nav.choices', { 'aria-label': label }, Object.entries(options)
  .map(([value, words]) => h('a', { href: hrefOf(value), id: `${label}-${value}`.replaceAll(' ', '-'), 'aria-current': value === chosen && 'true' }, words)));

export const bar = (part, whole) => h('span.bar', { 'aria-hidden': 'true' }, h('span', { style: `width: ${whole ? 100 * part / whole : 0}%` }));
