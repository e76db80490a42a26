// Every form works without this. It adds suggestions to search boxes, and keeps forms true to their page.

const PAUSE_MS = 120;

function suggest(input, number) {
  const list = Object.assign(document.createElement("div"), { id: `suggestions-${number}`, className: "suggestions" });
  list.setAttribute("role", "listbox");
  input.after(list);
  input.setAttribute("role", "combobox");
  input.setAttribute("aria-autocomplete", "list");
  input.setAttribute("aria-controls", list.id);
  let [chosen, timer, asked] = [-1, 0, 0];

  const choose = (place) => {
    chosen = place;
    [...list.children].forEach((option, n) => option.setAttribute("aria-selected", n === chosen));
    input.setAttribute("aria-activedescendant", list.children[chosen]?.id ?? "");
  };
  const show = (options) => {
    list.replaceChildren(...options);
    list.hidden = !options.length;
    input.setAttribute("aria-expanded", !list.hidden);
    choose(-1);
  };
  const close = () => {
    clearTimeout(timer);
    asked++; // so that an answer that is on its way is dropped
    show([]);
  };
  const ask = async () => {
    const [turn, address] = [++asked, new URL(input.dataset.suggest, location)];
    address.searchParams.set("q", input.value);
    const html = await fetch(address).then((answer) => (answer.ok ? answer.text() : ""), () => "");
    if (turn !== asked) return;
    const options = [...new DOMParser().parseFromString(html, "text/html").body.children];
    options.forEach((option, n) => {
      Object.assign(option, { id: `${list.id}-${n}`, tabIndex: -1, href: new URL(option.getAttribute("href"), address) });
    });
    show(options);
  };

  close();
  input.addEventListener("input", () => {
    clearTimeout(timer);
    choose(-1);
    input.value.trim() ? (timer = setTimeout(ask, PAUSE_MS)) : close();
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const places = list.children.length + 1; // the box itself is one
    if (step) choose(((chosen + 1 + step + places) % places) - 1);
    else if (event.key === "Enter" && chosen >= 0) list.children[chosen].click();
    else if (event.key === "Escape" && !list.hidden) close();
    else return;
    event.preventDefault();
  });
  input.addEventListener("blur", close);
  list.addEventListener("mousedown", (event) => event.preventDefault()); // the box keeps the focus until the click
}

document.querySelectorAll("[data-suggest]").forEach(suggest);

// On the way back, a browser would show the menus as they were left, and not as this page has them.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) document.querySelectorAll("form[autocomplete=off]").forEach((form) => form.reset());
});

// Behind a proxy, only the browser knows the server's address.
for (const address of document.querySelectorAll("[data-address]")) {
  address.textContent = `'${new URL(".", location).href.replace(/\/$/, "").replaceAll("'", "%27")}'`;
}
