// A chart of a history. The pointer or the arrow keys pick a step, and the legend then gives its figures.

import { h, render, svg } from './dom.js';
import { clock, day, moment } from './format.js';

const height = 100;

/** The least of 2, 4, 6, 8 or 10 times a power of ten that is not below n, so that its half is round too. */
export function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 2)));
  return [2, 4, 6, 8, 10].map(digit => digit * power).find(top => top >= n);
}

/** Has a place for each step, which is empty where no gateway ran. */
function stepsOf({ start, end, step_s, points }) {
  const placeOf = time => Math.round((new Date(time) - new Date(start)) / (step_s * 1000));
  const steps = Array.from({ length: placeOf(end) });
  for (const point of points) steps[placeOf(point.start)] = point;
  return steps;
}

function shapes(steps, lines, top) {
  const y = value => height * (1 - value / top);
  const stacked = steps.map(() => 0);
  return lines.map(({ kind, tone, value }) => {
    const path = part => steps.map((point, x) => point ? part(x, value(point)) : '').join('');
    const outline = () => path((x, n) => `${steps[x - 1] ? 'L' : 'M'}${x} ${y(n)}h1`);
    const bar = (x, n) => n ? `M${x + 0.12} ${y(stacked[x])}V${y(stacked[x] += n)}h0.76V${y(stacked[x] - n)}z` : '';
    return svg('g', { class: tone },
      kind === 'area' && svg('path', { class: 'fill', d: path((x, n) => `M${x} ${height}V${y(n)}h1V${height}z`) }),
      kind === 'bars' ? svg('path', { class: 'bars', d: path(bar) }) : svg('path', { class: `line ${kind}`, d: outline() }));
  });
}

function highest(points, lines) {
  const sumOfBars = point => lines.filter(line => line.kind === 'bars').reduce((sum, line) => sum + line.value(point), 0);
  return Math.max(0, ...points.flatMap(point => [sumOfBars(point), ...lines.map(line => line.value(point))]));
}

/**
 * Lines are {name, kind, tone, value(point), overall(points)}, where kind is area, dashes or bars. Overall is the legend's
 * figure while no step is picked, and caption says what that is. Returns a function that draws a history.
 */
export function chart({ title, caption, lines, format, nothing, topOf = roundUp }) {
  let picked;

  return function draw(history) {
    const steps = stepsOf(history);
    const most = highest(history.points, lines);
    const top = topOf(most);
    const point = steps[picked];
    const pick = (event, step) => {
      picked = step;
      render(event.currentTarget.closest('figure'), [...draw(history).childNodes]);
    };
    const within = step => Math.min(Math.max(step, 0), steps.length - 1);
    const plot = {
      tabindex: 0, role: 'img', 'aria-label': `${title}. The left and right arrow keys read each step.`,
      onpointerleave: event => pick(event),
      onblur: event => pick(event),
      onpointermove(event) {
        const { left, width } = event.currentTarget.getBoundingClientRect();
        pick(event, within(Math.floor((event.clientX - left) / width * steps.length)));
      },
      onkeydown(event) {
        const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (move) pick(event, within((picked ?? steps.length) + move));
      },
    };
    const [start, end] = [Date.parse(history.start), Date.parse(history.end)];
    const tick = end - start > 2 * 86400e3 ? day : clock;
    return h('figure.card.chart', { 'data-key': title },
      h('figcaption', {}, h('h2', {}, title), h('span.muted', {}, point ? moment(point.start, history.step_s < 60) : caption)),
      h('ul.legend', { 'aria-live': picked === undefined ? 'off' : 'polite' }, lines.map(line =>
        h('li', { class: line.tone }, h('b', {}, format(point ? line.value(point) : line.overall(history.points))), ' ', line.name))),
      h('div.y-axis', { 'aria-hidden': 'true' }, [top, top / 2, 0].map(n => h('span', {}, n ? format(n) : '0'))),
      h('div.plot', plot,
        svg('svg', { viewBox: `0 0 ${steps.length} ${height}`, preserveAspectRatio: 'none' },
          svg('path', { class: 'grid', d: [0, height / 2, height].map(y => `M0 ${y}H${steps.length}`).join('') }),
          shapes(steps, lines, top),
          point && svg('rect', { class: 'picked', x: picked, width: 1, height })),
        !most && h('p', {}, nothing)),
      h('div.x-axis', { 'aria-hidden': 'true' }, [tick(start), tick((start + end) / 2), 'now'].map(text => h('span', {}, text))));
  };
}
