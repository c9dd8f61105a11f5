// The site at a glance: its figures, its tree and its charts.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { number } from '../lib/format.js';
import { live } from '../lib/live.js';
import { choices } from '../lib/parts.js';
import { href } from '../lib/route.js';
import { charts } from './charts.js';
import { tree } from './tree.js';

const spans = { '10m': '10 min', '1h': 'Hour', '1d': 'Day', '7d': 'Week' };

const tile = (title, figure, beside, { link, tone } = {}) => h(link ? 'a.card.tile' : 'div.card.tile', { href: link, class: tone, 'data-key': title },
  h('span.muted', {}, title), h('span', {}, h('b', {}, number(figure)), beside && h('span.muted', {}, ` ${beside}`)));

function tiles({ slots, backends }) {
  const healthy = backends.filter(backend => backend.health === 'healthy').length;
  return h('div.tiles', {},
    tile('Slots in use', slots.used, `of ${number(slots.total)}`),
    tile('Jobs running', slots.running, '', { link: href('jobs', { state: 'running' }) }),
    tile('Jobs waiting', slots.waiting, '', { link: href('jobs', { state: 'waiting,queued' }) }),
    tile('Healthy backends', healthy, `of ${number(backends.length)}`, { tone: healthy < backends.length && 'warn' }));
}

export function overviewPage({ query, visitor, signal }) {
  const span = Object.hasOwn(spans, query.span) ? query.span : '10m';
  const now = live({
    signal, every: () => 3, load: () => get('/site'),
    draw: site => [
      !site.accepting && h('p.note.warn', {}, 'This site takes no new jobs at present.'),
      tiles(site),
      tree(site, visitor.admin && (() => now.refresh())),
    ],
  });
  const past = live({ signal, every: history => Math.min(history.step_s / 2, 60), load: () => get('/history', { span }), draw: charts() });
  return [
    h('h1.unseen', {}, 'Overview'),
    now.element,
    h('div.heading', {}, h('h2', {}, 'History'), choices('Span', spans, span, value => href('', { span: value }))),
    past.element,
  ];
}
