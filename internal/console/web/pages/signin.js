// The page for whoever has not signed in.

import { signIn } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { problem } from '../lib/parts.js';

/** Refusal says why the last way did not work, if one was tried. */
export function signInPage({ site, refusal, onSignIn }) {
  const notice = h('div', {}, refusal && problem(refusal));
  const token = h('input', { id: 'token', type: 'password', required: true, autocomplete: 'off' });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      onSignIn(await signIn({ token: token.value }));
    } catch (error) {
      render(notice, problem(error.message));
      token.select();
    }
  }

  return h('div.sign-in.stack', {},
    h('h1', {}, site ? `Sign in to ${site}` : 'Sign in'),
    notice,
    h('section.card', {},
      h('h2', {}, 'With a token'),
      h('form', { onsubmit },
        h('label', { for: 'token' }, 'Paste an access token from your organisation’s issuer.'),
        h('div.row', {}, token, h('button.primary', {}, 'Sign in')))),
    h('section.card', {},
      h('h2', {}, 'With a certificate'),
      h('p', {}, 'Import your grid certificate into this browser, start the browser again, and choose the certificate when it asks.')),
    h('section.card', {},
      h('h2', {}, 'With a one-time link'),
      h('p', {}, 'On the gateway’s host, an admin gets one from ', h('code', {}, 'gridgate admin console'), '.')));
}
