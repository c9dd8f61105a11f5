// The charts of slots, throughput and waiting time.

import { chart, roundUp } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import { duration, number } from '../lib/format.js';

const sum = (points, value) => points.reduce((total, point) => total + value(point), 0);

const level = (name, field, kind, tone) => ({ name, kind, tone, value: point => point[field], overall: points => sum(points, point => point[field]) / (points.length || 1) });

const tally = (name, tone) => ({ name, kind: 'bars', tone, value: point => point[name], overall: points => sum(points, point => point[name]) });

const meanWait = points => sum(points, point => point.wait_s * point.started) / (sum(points, point => point.started) || 1);

function roundSeconds(seconds) {
  const unit = [86400, 3600, 60].find(size => seconds > size) ?? 1;
  return unit * roundUp(seconds / unit);
}

/** Returns a function that draws a history. */
export function charts() {
  const all = [
    chart({
      title: 'Slots', caption: 'mean', nothing: 'No backend offered slots', format: n => number(n, 1),
      lines: [level('used', 'used_slots', 'area', 'busy'), level('in all', 'total_slots', 'dashes', 'quiet')],
    }),
    chart({
      title: 'Throughput', caption: 'jobs that ended', nothing: 'No job ended', format: number,
      lines: [tally('finished', 'good'), tally('failed', 'bad'), tally('cancelled', 'quiet')],
    }),
    chart({
      title: 'Waiting time', caption: 'mean', nothing: 'No job started', format: duration, topOf: roundSeconds,
      lines: [{ name: 'until a job started', kind: 'bars', tone: 'warn', value: point => point.wait_s, overall: meanWait }],
    }),
  ];
  return history => h('div.charts', {}, all.map(draw => draw(history)));
}
