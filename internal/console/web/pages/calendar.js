// Time runs to the right: a row for each reservation, and one for how much of each backend and link is taken.

import { h } from '../lib/dom.js';
import { bandwidth, clock, count, day, moment, number, person, sentence } from '../lib/format.js';

/** Round local times, about six of them. */
function ticksOf(start, end) {
  const hours = [1, 4, 24, 120].find(step => (end - start) / (step * 3600e3) <= 7);
  const ticks = [];
  for (const at = new Date(new Date(start).setHours(0, 0, 0, 0)); at < end; at.setHours(at.getHours() + hours)) {
    if (at > start) ticks.push({ at: at.getTime(), words: at.getHours() ? clock(at) : day(at) });
  }
  return ticks;
}

const period = (from, to) => `${moment(from, false)} to ${moment(to, false)}`;

export function calendar({ start, end, reservations, timelines }) {
  const percent = time => 100 * (Math.min(Math.max(new Date(time), start), end) - start) / (end - start);
  const across = (from, to) => `left: ${percent(from)}%; width: ${percent(to) - percent(from)}%`;
  const ticks = ticksOf(start, end);
  const row = (key, name, detail, shapes) => h('div.lane', { 'data-key': key },
    h('div', {}, name, h('small', {}, detail)),
    h('div.track', {}, ticks.map(({ at }) => h('i', { style: `left: ${percent(at)}%` })), shapes));
  const shape = (tone, style, words) => h('span', { class: tone, style, role: 'img', title: words });

  const booking = r => row(r.id, person(r.owner), r.id,
    shape(`booking ${r.state === 'activated' ? 'good' : 'busy'}`, across(r.start, r.end), period(r.start, r.end)));

  function resource({ backend, link, between, capacity, steps, trouble }) {
    const amount = link ? bandwidth : number;
    const size = link ? bandwidth(capacity) : count(capacity, 'slot');
    const taken = ({ at, free }, i, _, until = steps[i + 1]?.at ?? end) => free < capacity && shape('taken busy',
      `${across(at, until)}; height: ${100 * Math.min((capacity - free) / capacity, 1)}%`, `${amount(capacity - free)} of ${size} taken, ${period(at, until)}`);
    return row(link ? `link ${link}` : backend, link ?? backend, [capacity && size, between?.join(' – ')].filter(Boolean).join(', '),
      trouble ? h('p', {}, sentence(`it ${trouble}`)) : (steps ?? []).map(taken));
  }

  const shown = reservations.filter(r => r.start && new Date(r.start) < end);
  return h('div.calendar', {},
    h('div.lane.axis', { 'aria-hidden': 'true' }, h('div'),
      h('div.track', {}, ticks.filter(({ at }) => percent(at) < 96).map(({ at, words }) => h('span', { style: `left: ${percent(at)}%` }, words)))),
    shown.length > 0 && [h('h3', { 'data-key': 'booked' }, 'Booked'), shown.map(booking)],
    h('h3', { 'data-key': 'taken' }, 'Taken by bookings and jobs'),
    timelines.length ? timelines.map(resource) : h('p.muted', {}, 'No backend takes bookings at present.'));
}
