// Talking to the server.

export const at = (parts, ...names) => String.raw({ raw: parts }, ...names.map(encodeURIComponent));

export async function request(method, path, body) {
  const isFile = body instanceof Blob;
  let response;
  try {
    response = await fetch(`/api${path}`, {
      method,
      headers: body && !isFile ? { "content-type": "application/json" } : {},
      body: isFile ? body : body && JSON.stringify(body),
    });
  } catch {
    throw new Error("The workbench does not answer. If it was stopped, start it and open its new link.");
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw Object.assign(new Error(refusal.error ?? response.statusText), { status: response.status, canSignIn: refusal.can_sign_in });
}

const json = (method) => async (path, body) => {
  const response = await request(method, path, body);
  return response.status === 204 ? null : response.json();
};

export const get = json("GET");
export const post = json("POST");
export const put = json("PUT");
export const patch = json("PATCH");
export const remove = json("DELETE");

/** Saves what a request answers, under the name that the server gives it. */
export async function download(path, body) {
  const response = await request(body ? "POST" : "GET", path, body);
  const named = /filename\*?=(?:utf-8'')?"?([^";]+)/i.exec(response.headers.get("content-disposition"));
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(await response.blob());
  anchor.download = decodeURIComponent(named[1]);
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}
