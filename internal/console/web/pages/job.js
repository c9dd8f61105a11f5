// One job: where it stands, how it got there, and why it waits.

import { actionButton } from '../lib/action.js';
import { get, post, settled } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, duration, number, secondsBetween, sentence } from '../lib/format.js';
import { live } from '../lib/live.js';
import { bar, card, facts, heading, isFinal, problem, stateBadge, table, toneOf, when } from '../lib/parts.js';
import { href } from '../lib/route.js';
import { descriptionCard } from './description.js';
import { loadOutput, outputCard } from './output.js';

const waits = job => ['held', 'waiting', 'queued'].includes(job.state);

const details = job => card('Details', facts([
  ['Id', h('code', {}, job.id)],
  ['Owner', h('a', { href: href('jobs', { owner: job.owner }) }, job.owner)],
  ['VO', job.vo],
  ['Account', job.account],
  ['Protocol', job.front.toUpperCase()],
  ['Backend', job.backend],
  ['Exit code', job.exit_code],
  ['CPU time', job.used?.cpu_time_s > 0 && duration(job.used.cpu_time_s)],
  ['Peak memory', job.used?.peak_memory_bytes > 0 && bytes(job.used.peak_memory_bytes)],
  ['Cost', job.cost > 0 && number(job.cost, 4)],
  ['Files', job.session_dir && h('code', {}, job.session_dir)],
]));

function timeline(job) {
  const stays = job.history.map(({ time }, i) => secondsBetween(time, job.history[i + 1]?.time ?? (isFinal(job) ? time : Date.now())));
  return card('Timeline', h('ol.timeline', {}, job.history.map(({ state, time }, i) => h('li', { class: toneOf(state) },
    h('span', {}, state), when(time), !isFinal({ state }) && [bar(stays[i], Math.max(...stays)), h('span.figure', {}, duration(stays[i]))]))));
}

const attempts = job => job.attempts.length > 0 && card('Attempts', table([
  { title: 'Backend', cell: attempt => [attempt.backend, attempt.handle && h('small', {}, `known there as ${attempt.handle}`)] },
  { title: 'Slots', cell: attempt => number(attempt.slots) },
  { title: 'Placed', cell: attempt => when(attempt.placed) },
  { title: 'Started', cell: attempt => attempt.started && when(attempt.started) },
  { title: 'Ended', cell: attempt => attempt.ended && when(attempt.ended) },
  { title: 'Outcome', class: 'wide', cell: attempt => attempt.failure ? sentence(attempt.failure.message) : stateBadge(job) },
], job.attempts));

const verdicts = ({ value, error }) => card('Why it waits', error ? problem(error.message)
  : h('ul.lines', {}, value.map(({ backend, reason }) => h('li', {}, h('b', {}, backend), ` ${reason}.`))));

const members = ({ id, sweep }) => card('Members',
  facts(['total', 'waiting', 'running', 'succeeded', 'failed', 'cancelled'].map(state => [state[0].toUpperCase() + state.slice(1), number(sweep[state] ?? 0)])),
  h('p', {}, h('a', { href: href('jobs', { sweep: id }) }, 'List those that have had their turn')));

const cancelButton = (job, path, then) => actionButton('Cancel job', {
  run: () => post(`${path}/cancel`), done: 'The job is being cancelled.', then,
  question: {
    title: `Cancel ${job.name?.slice(0, 80) || job.id}?`, yes: 'Cancel job', no: 'Keep it',
    text: job.sweep ? `This stops all that is left of its ${count(job.sweep.total, 'member')}. Their files are kept.` : 'It is stopped for good. Its files are kept.',
  },
});

export function jobPage({ id, signal }) {
  const path = `/jobs/${encodeURIComponent(id)}`;
  let source;

  async function load() {
    const job = await get(path);
    const [why, output, described] = await Promise.all([
      waits(job) && settled(get(`${path}/why`)), loadOutput(job, path), source?.value ? source : settled(get(`${path}/description`)),
    ]);
    source = described;
    return { job, why, output };
  }

  const view = live({
    signal, load, every: ({ job, output }) => (!isFinal(job) || output.some(stream => stream.error?.passes)) && 2,
    draw: ({ job, why, output }) => [
      heading(job.name || job.id, stateBadge(job), !isFinal(job) && cancelButton(job, path, () => view.refresh())),
      job.reason && h('p.note', { class: toneOf(job.state), 'data-key': 'reason' }, sentence(job.reason)),
      why && verdicts(why),
      h('div.columns', { 'data-key': 'facts' }, details(job), timeline(job)),
      job.sweep ? members(job) : [attempts(job), outputCard(job, output)],
      descriptionCard(job.spec, source),
    ],
  });
  return [h('a.back', { href: href('jobs') }, '‹ Jobs'), view.element];
}
