// Requests to the daemon, and a WebSocket that reconnects.

const REQUEST_TIMEOUT_MS = 4000;
const RETRY_MS = 1000;
// The daemon sends a message every two seconds even if nothing happens.
const MAX_SILENCE_MS = 8000;

export const query = new URLSearchParams(location.search);

export function urlOf(path, token = query.get("token")) {
  const url = new URL(path, location.href);
  if (token) url.searchParams.set("token", token);
  return url;
}

/** A GET, or a POST if there is a `body`. Throws an Error whose message can be shown. */
export async function request(path, { body, signal } = {}) {
  const post = body && { method: "POST", body: JSON.stringify(body) };
  let reply, content;
  try {
    reply = await fetch(urlOf(path), { ...post, signal });
    content = await reply.json();
  } catch {
    throw new Error("the daemon does not answer");
  }
  if (!reply.ok) throw new Error(content.error);
  return content;
}

export function sendCommand(command) {
  return request("/api/desk", { body: command, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
}

export function subscribe(path, onMessage, onDisconnect) {
  const url = urlOf(path);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  let watchdog = setTimeout(reconnect, MAX_SILENCE_MS);

  function reconnect() {
    clearTimeout(watchdog);
    socket.onclose = socket.onmessage = null;
    socket.close();
    onDisconnect();
    setTimeout(() => subscribe(path, onMessage, onDisconnect), RETRY_MS);
  }

  socket.onclose = reconnect;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(reconnect, MAX_SILENCE_MS);
    onMessage(JSON.parse(data));
  };
}
