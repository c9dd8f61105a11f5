// What each user and each VO has used.

import { apiURL, get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { duration, number } from '../lib/format.js';
import { live } from '../lib/live.js';
import { bar, card, choices, empty, heading, table, who } from '../lib/parts.js';
import { href } from '../lib/route.js';

const mostRows = 100;

const periods = { month: 'This month', last: 'Last month', year: '12 months', all: 'All' };

/** The gateway's months are those of UTC. */
function monthsOf(period) {
  const now = new Date();
  const ago = months => new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - months)).toISOString().slice(0, 7);
  return { month: { from: ago(0) }, last: { from: ago(1), to: ago(1) }, year: { from: ago(11) }, all: {} }[period];
}

const hours = seconds => seconds < 36000 ? duration(seconds) : `${number(seconds / 3600)} h`;

function totals(title, rows, nameOf) {
  const most = rows[0].slot_time_s;
  return [
    table([
      { title, class: 'wide', cell: row => nameOf(row.name) },
      { title: '', class: 'wide share', cell: row => bar(row.slot_time_s, most) },
      { title: 'Slot time', class: 'figure', cell: row => hours(row.slot_time_s) },
      { title: 'CPU time', class: 'figure', cell: row => hours(row.cpu_time_s) },
      { title: 'Attempts', class: 'figure', cell: row => number(row.attempts) },
      rows.some(row => row.cost) && { title: 'Cost', class: 'figure', cell: row => number(row.cost, 2) },
    ], rows.slice(0, mostRows), row => row.name),
    rows.length > mostRows && h('p.muted', {}, `These are the first ${mostRows} of ${number(rows.length)}. The download has all.`),
  ];
}

export function usagePage({ query, visitor, signal }) {
  const period = Object.hasOwn(periods, query.period) ? query.period : 'month';
  const months = monthsOf(period);
  const draw = ({ users, vos }) => users.length ? h('div.stack.usage', {},
    card('By user', totals('User', users, name => h('a', { href: href('jobs', { owner: name }) }, who(name)))),
    card('By VO', vos.length ? totals('VO', vos, name => name) : h('p.muted', {}, 'No job ran for a VO.')),
    h('p.muted', {}, 'A job counts once it has ended. ',
      h('a', { href: apiURL('/usage', { ...months, format: 'csv' }), download: 'usage.csv' }, 'Download the records as CSV')))
    : h('section.card', {}, empty('No usage in this period', 'A job counts once it has ended.'));
  const view = live({ signal, load: () => get('/usage/totals', months), draw, every: () => 30 });
  return [heading(visitor.admin ? 'Usage' : 'Your usage', choices('Period', periods, period, value => href('usage', { period: value }))), view.element];
}
