// Tries the site's rules on a name or a credential.

import { post, settled } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { badge, card, facts, heading, problem } from '../lib/parts.js';

function grant({ vo, groups, match }) {
  const rights = { admin: 'admin', gateway: 'parent gateway', accept_limited: 'may submit with a limited proxy' };
  return facts([
    ['Account', match?.account || (match?.pool && 'one from the pool, at its first request')],
    ['Pool', match?.pool],
    ['Elsewhere', Object.entries(match?.accounts ?? {}).map(([backend, account]) => `${account} on ${backend}`).join(', ')],
    ['May ask for', match?.other_accounts?.join(', ')],
    ['Backends', match && (match.backends?.join(', ') || 'all')],
    ['VO', vo],
    ['Groups', groups?.join(', ')],
    ['Rights', Object.keys(rights).filter(right => match?.[right]).map(right => rights[right]).join(', ')],
    ['Mapped by', match?.source],
  ]);
}

const explanation = found => [
  h('section.card', {},
    h('div.heading', {}, h('h2', {}, found.name), found.mapped ? badge('mapped', 'good') : badge('refused', 'bad')),
    found.mapped || found.groups ? grant(found) : h('p.muted', {}, 'The site would not admit it.')),
  card('How it was judged', h('ol.lines.steps', {}, found.steps.map(step => h('li', {}, step)))),
];

export function mappingPage() {
  const result = h('div.stack', { 'aria-live': 'polite' });
  // It stays out of the address, since it may be a token.
  const subject = h('textarea', {
    id: 'subject', rows: 3, required: true, spellcheck: 'false', autocapitalize: 'off', placeholder: '/DC=org/DC=example/CN=alice',
    onkeydown(event) {
      if (event.key !== 'Enter' || event.shiftKey) return;
      event.preventDefault();
      subject.form.requestSubmit();
    },
  });

  async function onsubmit(event) {
    event.preventDefault();
    // A proxy's file holds its key too, which the gateway has no use for.
    const text = subject.value.replace(/-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?-----END [A-Z ]*PRIVATE KEY-----/g, '').trim();
    const { value, error } = await settled(post('/whois', { subject: text }));
    render(result, error ? problem(error.message) : explanation(value));
  }

  return [
    heading('Mapping'),
    h('section.card', {}, h('form', { onsubmit },
      h('label', { for: 'subject' }, 'Whom would the site admit, and as which account? Give a DN, a user name, a token, or certificates in PEM.'),
      subject,
      h('div.buttons', {}, h('span.muted', {}, 'A test changes nothing.'), h('button.primary', {}, 'Test')))),
    result,
  ];
}
