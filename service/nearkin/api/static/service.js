// Calls to the service. The key stays in this tab, and only ever travels as a header.

export const key = {
  get: () => sessionStorage.getItem("nearkin-key"),
  set: (value) => sessionStorage.setItem("nearkin-key", value),
  forget: () => sessionStorage.removeItem("nearkin-key"),
};

export async function send(path, { headers = {}, ...options } = {}) {
  // A header is bytes, and keys are UTF-8.
  if (key.get()) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key.get()))}`;
  try {
    return await fetch(path, { headers, ...options });
  } catch {
    throw new Error("The service does not answer, or the file has changed since you chose it.");
  }
}

export async function call(path, options) {
  const response = await send(path, options);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The service answered with the status ${response.status}.`);
}

// An integer id may be too large for a number, and must come back as it was.
const exactIds = (name, value, context) => (name === "id" && typeof value === "number" && context ? context.source : value);

export async function post(path, body) {
  const isForm = body instanceof FormData;
  const headers = isForm ? {} : { "Content-Type": "application/json" };
  const response = await call(path, { method: "POST", headers, body: isForm ? body : JSON.stringify(body) });
  return JSON.parse(await response.text(), exactIds);
}
