// The end of what a job has printed.

import { apiURL, settled, tail } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, sentence } from '../lib/format.js';
import { card, isFinal } from '../lib/parts.js';

const shownBytes = 64 * 1024;

function streamsOf({ stdout, stderr }) {
  const streams = stdout === stderr ? [['stdout', stdout, 'Standard output and error']] : [['stdout', stdout, 'Standard output'], ['stderr', stderr, 'Standard error']];
  return streams.filter(([, file]) => file && file !== '/dev/null');
}

export const loadOutput = (job, jobPath) => Promise.all((job.sweep ? [] : streamsOf(job.spec)).map(async ([name, , title]) => {
  const path = `${jobPath}/output/${name}`;
  return { name, title, path, ...await settled(tail(path, shownBytes)) };
}));

function stream(job, { name, title, path, value, error }) {
  const silence = isFinal(job) ? 'Nothing was printed.' : job.attempts.at(-1)?.remote ? 'Nothing yet. It comes back from its site when the job ends.' : 'Nothing yet.';
  return h('div.stream', { 'data-key': name },
    h('div.heading', {}, h('h3', {}, title),
      value?.skipped > 0 && h('span.muted', {}, `the last ${bytes(shownBytes)} of ${bytes(value.skipped + shownBytes)}`),
      value?.text && h('a.far', { href: apiURL(path), download: `${job.id}.${name}`, 'aria-label': `Download the ${title.toLowerCase()}` }, 'Download')),
    value?.text ? h('div.tail', { tabindex: 0, role: 'region', 'aria-label': title }, h('pre', {}, value.text))
      : h('p.muted', {}, error ? sentence(error.message) : silence));
}

export const outputCard = (job, streams) => card('Output',
  streams.length ? streams.map(one => stream(job, one)) : h('p.muted', {}, 'The job discards its output, since its description names no file for it.'));
