// The federation as a tree: this gateway, its backends, and the sites behind those that are gateways too.

import { actionButton } from '../lib/action.js';
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { number, sentence } from '../lib/format.js';
import { badge, bar, card, empty } from '../lib/parts.js';
import { href } from '../lib/route.js';

const healthTones = { healthy: 'good', degraded: 'warn', down: 'bad' };

const isGuarded = ({ guard }) => guard === 'suspended' || guard === 'vacated';

function badges(site) {
  const measured = Object.entries(site.variables ?? {}).map(([name, value]) => `${name} = ${number(value, 2)}`).join('\n');
  return [
    badge(site.health, healthTones[site.health]),
    site.drained && badge('drained', 'warn'),
    site.guard && h('span', { title: measured }, badge(`guard ${site.guard}`, isGuarded(site) ? 'warn' : 'quiet')),
  ];
}

function actions({ name, drained, health, guard }, then) {
  const order = verb => () => post(`/backends/${encodeURIComponent(name)}/${verb}`);
  const resume = actionButton('Resume', { label: `Resume ${name}`, run: order('resume'), done: `Resumed ${name}.`, then });
  const drain = actionButton('Drain', {
    label: `Drain ${name}`, run: order('drain'), done: `Drained ${name}.`, then,
    question: { title: `Drain ${name}?`, text: 'It gets no new jobs until it is resumed. The jobs that it already has carry on.', yes: 'Drain', no: 'Leave it open' },
  });
  const mayBeSetAside = health === 'degraded' && !isGuarded({ guard });
  return drained ? resume : [drain, mayBeSetAside && resume];
}

function row({ type, total, free, reason }, name, status, buttons) {
  return h('div.site', {},
    h('div.name', {}, name, ' ', h('span.muted', {}, type)),
    h('div.status', {}, status),
    h('div.load', {}, bar(total - free, total), total ? h('span', {}, `${number(total - free)} of ${number(total)}`, h('span.muted', {}, ' in use')) : h('span.muted', {}, 'no slots')),
    buttons !== undefined && h('div.actions', {}, buttons),
    reason && h('small', {}, sentence(reason)));
}

/** Only an admin has onAction, which follows a drain or a resume. */
export function tree({ name, slots, backends }, onAction) {
  const noButtons = onAction ? [] : undefined;
  const list = (sites, rowOf) => sites?.length > 0 && h('ul', {}, sites.map(site => h('li', { 'data-key': site.name }, rowOf(site), list(site.below, branch))));
  const branch = site => row(site, h('span', {}, site.name), badges(site), noButtons);
  const backend = site => row(site, h('a', { href: href('jobs', { backend: site.name }) }, site.name), badges(site), onAction ? actions(site, onAction) : undefined);
  return card('Federation',
    h('div.tree', {}, row({ ...slots, type: 'this gateway' }, h('b', {}, name), [], noButtons), list(backends, backend)),
    !backends.length && empty('No backends', 'Those in the configuration appear here.'));
}
