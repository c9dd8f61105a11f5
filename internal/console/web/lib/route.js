// The address after # says what is shown, so that the back button and bookmarks work.

/** Leaves out the parameters that have no value. */
export function withQuery(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== '')).toString();
  return text ? `${path}?${text}` : path;
}

export const href = (path, query) => withQuery(`#/${path}`, query);

export const jobHref = id => href(`jobs/${encodeURIComponent(id)}`);

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // the gateway then says that there is no such job
  }
}

export function currentRoute() {
  const [, page = '', id = '', query = ''] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  return { page, id: decoded(id), query: Object.fromEntries(new URLSearchParams(query)) };
}
