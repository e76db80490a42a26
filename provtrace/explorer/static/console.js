// Runs the GraphQL console. JSON is passed on as text, since JavaScript would round long integers.

const DRAFT = `provtrace draft ${location.pathname}`;

const form = document.getElementById("console");
const response = document.getElementById("response");
let asked = 0;

function indented(json) {
  let depth = 0;
  const line = (change) => `\n${"  ".repeat((depth += change))}`;
  return json.replace(/"(?:[^"\\]+|\\.)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token.length > 1) return token;
    if (token === ":") return ": ";
    return "}]".includes(token) ? line(-1) + token : token + line(token === "," ? 0 : 1);
  });
}

// An answer is shown only beside the query that it answers.
function say(...parts) {
  response.replaceChildren(...parts);
  response.hidden = !parts.length;
  return ++asked;
}

async function run() {
  const variables = form.variables.value.trim() || "null";
  try {
    JSON.parse(variables);
  } catch (error) {
    return say(`The variables are not JSON: ${error.message}`);
  }
  const turn = say("Running…");
  const body = `{"query": ${JSON.stringify(form.query.value)}, "variables": ${variables}}`;
  try {
    const answer = await fetch("graphql", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const text = await answer.text();
    if (turn !== asked) return;
    const signIn = Object.assign(document.createElement("a"), { href: "sign-in?next=console%3F", text: "Sign in again" });
    if (answer.status === 401) say("Your sign-in has ended. Your draft is kept. ", signIn);
    else say(answer.headers.get("Content-Type")?.includes("json") ? indented(text) : text);
  } catch (error) {
    if (turn === asked) say(`The service did not answer: ${error.message}`);
  }
}

function restoreDraft() {
  const draft = JSON.parse(localStorage.getItem(DRAFT));
  if (draft) [form.query.value, form.variables.value] = draft;
  form.restore.hidden = true;
  say();
}

restoreDraft();
form.restore.addEventListener("click", restoreDraft);
form.addEventListener("input", () => {
  localStorage.setItem(DRAFT, JSON.stringify([form.query.value, form.variables.value]));
  form.restore.hidden = true;
  say();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
for (const button of form.querySelectorAll("[data-example]")) {
  button.addEventListener("click", () => {
    [form.query.value, form.variables.value] = [button.dataset.example, ""];
    form.restore.hidden = !localStorage.getItem(DRAFT);
    run();
  });
}
for (const link of document.querySelectorAll(".reference a")) {
  link.addEventListener("click", () => (document.querySelector(link.hash).parentElement.open = true));
}
