// The list of jobs, with its search and its pages.

import { get } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { duration, person } from '../lib/format.js';
import { live } from '../lib/live.js';
import { empty, heading, stateBadge, table, when, who } from '../lib/parts.js';
import { href, jobHref } from '../lib/route.js';

const pageSize = 25;
// A search first looks at the newest few, which is quick at any size. Then it goes on by itself, but not for ever.
const firstScan = 100;
const deepScan = 20000;
const deepScans = 10;

const states = {
  '': 'Any state', 'held,waiting,staging-in,queued,running,suspended,staging-out': 'Not ended', held: 'Held', 'waiting,queued': 'Waiting or queued',
  'staging-in,staging-out': 'Staging', running: 'Running', suspended: 'Suspended', finished: 'Finished', failed: 'Failed', cancelled: 'Cancelled',
};

const filtersOf = ({ q, state, backend, owner, sweep }) => ({ q, state, backend, owner, sweep });

const isFiltered = query => Object.values(filtersOf(query)).some(Boolean);

/** The address holds the cursor of each page so far, since the gateway pages only one way. */
const cursorsOf = query => query.pages?.split(',') ?? [];

/** Carries on from what was found before, if that is a search of the same query that has not filled its page. */
async function find(query, before) {
  const sofar = before?.query === query && before.searching ? before : { jobs: [], next: cursorsOf(query).at(-1), scans: 0 };
  const page = await get('/jobs', { ...filtersOf(query), cursor: sofar.next, limit: pageSize - sofar.jobs.length, scan: sofar.scans ? deepScan : firstScan });
  const found = { query, jobs: [...sofar.jobs, ...page.jobs], next: page.next, scans: sofar.scans + 1 };
  return { ...found, searching: Boolean(page.next) && found.jobs.length < pageSize && found.scans <= deepScans };
}

const columns = admin => [
  { title: 'Job', class: 'wide name', cell: job => [h('a', { href: jobHref(job.id) }, job.name || job.id), job.name && h('small', {}, job.id)] },
  { title: 'State', class: 'plain state', cell: job => [stateBadge(job), job.reason && h('small', { title: job.reason }, job.reason)] },
  admin && { title: 'Owner', cell: job => who(job.owner) },
  { title: 'Backend', cell: job => job.backend },
  { title: 'Submitted', cell: job => job.submitted && when(job.submitted) },
  { title: 'Ran for', class: 'figure', cell: job => job.used?.wall_time_s > 0 && duration(job.used.wall_time_s) },
];

function nothing({ query, next, searching }) {
  if (searching) return empty('Searching older jobs…');
  if (next) return empty('No match so far', 'The search goes on with Older.');
  if (query.pages) return empty('No more jobs');
  if (isFiltered(query)) return empty('No job matches', h('a', { href: href('jobs') }, 'Show all jobs'));
  return empty('No jobs yet', 'Try ', h('code', {}, `gridgate run ${location.origin} -- /bin/hostname`));
}

function pager({ query, jobs, next, searching }) {
  const cursors = cursorsOf(query);
  const link = (words, pages) => h('a.button', { id: words, 'data-key': words, href: href('jobs', { ...query, pages: pages.join(',') }) }, words);
  return (cursors.length > 0 || next) && h('nav.buttons', { 'aria-label': 'Paging' },
    h('span.muted', {}, searching && jobs.length ? 'Searching older jobs…' : `Page ${cursors.length + 1}`),
    cursors.length > 1 && link('Newest', []),
    cursors.length > 0 && link('Newer', cursors.slice(0, -1)),
    next && !searching && link('Older', [...cursors, next]));
}

/** A value that came in the address is listed too. */
const options = (known, chosen = '') => (known.some(([value]) => value === chosen) ? known : [...known, [chosen, chosen]])
  .map(([value, words]) => Object.assign(h('option', { selected: value === chosen, 'data-key': value }, words), { value }));

export function jobsPage({ query, visitor, signal }) {
  let found;
  const list = live({
    signal,
    load: async () => found = await find(query, found),
    draw: page => h('section.card.jobs', {}, page.jobs.length ? table(columns(visitor.admin), page.jobs, job => job.id) : nothing(page), pager(page)),
    // A search that went deep is too dear to repeat unasked.
    every: ({ searching, scans }) => searching ? 0.01 : scans === 1 && 3,
  });
  const narrowed = h('div.row');

  function filter(change) {
    if (signal.aborted) return;
    query = { ...filtersOf(query), ...change };
    history.replaceState(null, '', href('jobs', query));
    showNarrowed();
    list.refresh();
  }

  function showNarrowed() {
    const chip = (name, words) => h('button.chip', { 'aria-label': `Remove the filter: ${words}`, onclick: () => filter({ [name]: '' }) }, `${words} ×`);
    render(narrowed, query.owner && chip('owner', `Of ${person(query.owner)}`), query.sweep && chip('sweep', `In the sweep ${query.sweep}`));
  }

  let typing;
  const search = h('input', {
    id: 'search', type: 'search', value: query.q, 'aria-label': 'Search', placeholder: visitor.admin ? 'Search by name, id or owner' : 'Search by name or id',
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(() => filter({ q: search.value.trim() }), 250);
    },
  });
  const select = (name, label, known) => h('select', { id: name, 'aria-label': label, onchange: event => filter({ [name]: event.target.value }) }, options(known, query[name]));
  const anyBackend = ['', 'Any backend'];
  const backend = select('backend', 'Backend', [anyBackend]);
  // If this fails, so does the list, which says why.
  get('/site').then(site => backend.replaceChildren(...options([anyBackend, ...site.backends.map(({ name }) => [name, name])], query.backend)), () => {});

  showNarrowed();
  return [
    heading(visitor.admin ? 'Jobs' : 'Your jobs', narrowed),
    h('div.filters', { role: 'search' }, search, select('state', 'State', Object.entries(states)), backend),
    list.element,
  ];
}
