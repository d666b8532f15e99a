// The page's address, which holds all of its state.

export const address = (page, params = {}) => `#/${page}?${new URLSearchParams(params)}`.replace(/\?$/, "");

export function current() {
  const [, page = "", search = ""] = /^#\/([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { page, params: new URLSearchParams(search) };
}

export function go(page, params, { replace = false } = {}) {
  const target = address(page, params);
  if (target === location.hash) refresh();
  else if (replace) location.replace(target);
  else location.hash = target;
}

export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));
