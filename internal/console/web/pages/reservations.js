// The reservations, on a calendar and in a list.

import { get, settled } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bandwidth, count, duration, secondsBetween } from '../lib/format.js';
import { live } from '../lib/live.js';
import { badge, card, choices, empty, heading, problem, table, when, who } from '../lib/parts.js';
import { href } from '../lib/route.js';
import { calendar } from './calendar.js';

const spans = { 6: '6 hours', 24: 'Day', 168: 'Week', 720: 'Month' };

const partText = part => part.link ? `${part.link}: ${bandwidth(part.bandwidth)}` : `${part.backend}: ${count(part.slots, 'slot')}`;

const stateTones = { activated: 'good', reserved: 'busy' };

const list = (reservations, admin) => table([
  { title: 'Reservation', class: 'wide', cell: r => h('code', {}, r.id) },
  { title: 'State', class: 'plain', cell: r => badge(r.state, stateTones[r.state] ?? 'quiet') },
  admin && { title: 'Owner', cell: r => who(r.owner) },
  { title: 'Start', cell: r => r.start && when(r.start, false) },
  { title: 'Length', class: 'short', cell: r => r.start && duration(secondsBetween(r.start, r.end)) },
  { title: 'Parts', class: 'wide', cell: r => r.parts?.map(partText).join(', ') },
], reservations, r => r.id);

export function reservationsPage({ query, visitor, signal }) {
  const hours = Object.hasOwn(spans, query.hours) ? query.hours : '24';

  async function load() {
    const start = Date.now();
    const end = start + hours * 3600e3;
    const [reservations, room] = await Promise.all([get('/reservations'), settled(get('/availability', { end: new Date(end).toISOString() }))]);
    return { start, end, room, reservations: reservations.sort((a, b) => new Date(a.start ?? end) - new Date(b.start ?? end)) };
  }

  const draw = ({ start, end, room, reservations }) => [
    card('Calendar', room.error && problem(room.error.message), calendar({ start, end, reservations, timelines: room.value ?? [] })),
    card(visitor.admin ? 'All reservations' : 'Your reservations', reservations.length ? list(reservations, visitor.admin)
      : empty('No reservations', 'Book slots with ', h('code', {}, `gridgate reserve ${location.origin} --duration 1h --slots 4`))),
  ];
  // Each look may ask the sites themselves.
  const view = live({ signal, load, draw, every: () => 30 });
  return [heading('Reservations', choices('Span', spans, hours, value => href('reservations', { hours: value }))), view.element];
}
