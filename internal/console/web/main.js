// Signs in, and shows the page that the address names.

import { toast } from './lib/action.js';
import { onDoubt, signIn, signOut, whoAmI } from './lib/api.js';
import { h } from './lib/dom.js';
import { sentence } from './lib/format.js';
import { empty, heading } from './lib/parts.js';
import { currentRoute, href } from './lib/route.js';
import { headerContent } from './pages/header.js';
import { jobPage } from './pages/job.js';
import { jobsPage } from './pages/jobs.js';
import { mappingPage } from './pages/mapping.js';
import { overviewPage } from './pages/overview.js';
import { reservationsPage } from './pages/reservations.js';
import { signInPage } from './pages/signin.js';
import { usagePage } from './pages/usage.js';

const pages = [
  { path: '', title: 'Overview', show: overviewPage },
  { path: 'jobs', title: 'Jobs', show: visit => visit.id ? jobPage(visit) : jobsPage(visit) },
  { path: 'reservations', title: 'Reservations', show: reservationsPage },
  { path: 'usage', title: 'Usage', show: usagePage },
  { path: 'mapping', title: 'Mapping', show: mappingPage, forAdmins: true },
];

const missing = {
  title: 'No such page',
  show: () => [heading('No such page'), empty('There is nothing here for you', h('a', { href: href('') }, 'Go to the overview'))],
};

const header = document.querySelector('header');
const main = document.querySelector('main');

/** The visitor has no name until somebody has signed in, and then a refusal may say why. */
let visitor = {};
let leaving = new AbortController();
let shown;

function show() {
  leaving.abort();
  leaving = new AbortController();
  const route = currentRoute();
  const allowed = visitor.name ? pages.filter(page => visitor.admin || !page.forAdmins) : [];
  const page = allowed.find(({ path }) => path === route.page) ?? missing;
  const focused = document.activeElement.id;

  document.title = [visitor.name ? page.title : 'Sign in', visitor.site ?? 'gridgate'].join(' · ');
  header.replaceChildren(...headerContent({ visitor, pages: allowed, current: page, onSignOut }));
  main.replaceChildren(h('div.stack', {},
    visitor.name ? page.show({ ...route, visitor, signal: leaving.signal }) : signInPage({ ...visitor, onSignIn: admit })));

  // The keyboard carries on from the control that changed the page's view, or else from the top of a new page.
  const place = `${route.page}/${route.id}`;
  if (shown !== undefined) (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  if (shown !== place) scrollTo(0, 0);
  shown = place;
}

function admit(next) {
  visitor = { site: visitor.site, ...next };
  show();
}

const refused = error => ({ refusal: error.message });

async function onSignOut() {
  try {
    await signOut();
    admit(await whoAmI().catch(refused)); // a certificate may take over
  } catch (error) {
    toast(sentence(error.message), 'bad');
  }
}

async function enter() {
  const link = location.hash.match(/^#link=(\w+)/)?.[1];
  if (!link) return visitor.name ? show() : admit(await whoAmI().catch(refused));
  history.replaceState(null, '', href(''));
  try {
    admit(await signIn({ link }));
  } catch (error) {
    admit({ ...await whoAmI().catch(refused), ...refused(error) });
    if (visitor.name) toast(sentence(error.message), 'bad');
  }
}

onDoubt(async () => {
  const now = await whoAmI().catch(error => error.passes ? visitor : refused(error));
  if (visitor.name && (now.name !== visitor.name || now.admin !== visitor.admin)) admit({ refusal: 'your session has ended', ...now });
});
addEventListener('hashchange', enter);
enter();
