// The filters, the details and the lit path of an exported file. What is chosen is kept in the address, after the #.
"use strict";

{
  const byId = (id) => document.getElementById(id);
  const { nodes, flows } = JSON.parse(byId("data").textContent);
  const [panel, nameInput, typeInput] = ["details", "name", "type"].map(byId);
  const numbers = new Map(nodes.map((node, number) => [node.id, number]));
  const cards = nodes.map((_, number) => document.querySelector(`[data-node="${number}"]`));
  const captions = cards.map((card) => card.querySelector(".hw-caption")?.textContent);
  const edges = [...document.querySelectorAll(".hw-edge")].map((edge) => [edge, edge.getAttribute("class")]);
  let state;

  // Users' text only ever goes in as a child, which is never parsed.
  const element = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };

  const breakable = (uri) => uri.split(/(?<=[./])/).flatMap((part) => [part, element("wbr", {})]);

  const choose = (changes) => {
    for (const [key, value] of Object.entries(changes)) value ? state.set(key, value) : state.delete(key);
    history.replaceState(null, "", `#${state}`);
    show();
  };

  const columnNode = ({ node, column }) => nodes[node].columns.find(({ name }) => name === column)?.node ?? node;

  const litPath = () => {
    const [start, column] = [numbers.get(state.get("of")), state.get("column")];
    if (!nodes[start]?.columns.some(({ name }) => name === column)) return null;
    const path = columnPath(flows, (node) => nodes[node].type === "Pipeline", start, column);
    const arrows = new Map();
    const light = (from, to, kind) => arrows.get(`${from} ${to}`) === "mapped" || arrows.set(`${from} ${to}`, kind);
    for (const hop of path.hops) {
      const kind = !hop.certain ? "possible" : hop.flows ? "mapped" : "indirect";
      light(hop.from.node, hop.to.node, kind);
      light(columnNode(hop.from), columnNode(hop.to), kind);
    }
    // With full detail, columns have cards of their own.
    for (const [node, { columns }] of [...path.nodes]) {
      for (const [name, certain] of columns) {
        const own = columnNode({ node, column: name });
        if (own !== node) path.nodes.set(own, { certain, columns: new Map() });
      }
    }
    return { nodes: path.nodes, arrows, words: `Path of ${nodes[start].name}.${column}` };
  };

  const showGraph = (path) => {
    const [name, type] = [nameInput.value.trim().toLowerCase(), typeInput.value];
    const matches = nodes.map(
      (node) => (!type || node.filter === type) && `${node.name}\n${node.uri}`.toLowerCase().includes(name),
    );
    cards.forEach((card, number) => {
      const lit = path?.nodes.get(number);
      card.classList.toggle("hw-dim", !matches[number] || Boolean(path && !lit));
      card.classList.toggle("hw-lit", lit?.certain === true);
      card.classList.toggle("hw-possible", lit?.certain === false);
      card.classList.toggle("hw-chosen", nodes[number].id === state.get("node"));
      const caption = card.querySelector(".hw-caption");
      if (!caption) return;
      const columns = [...(lit?.columns ?? [])].map(([column, certain]) => column + (certain ? "" : "?")).sort();
      const text = columns.join(", ");
      caption.textContent = text.length > 26 ? `${text.slice(0, 25)}…` : text || captions[number];
      caption.classList.toggle("hw-columns", columns.length > 0);
    });
    for (const [edge, classes] of edges) {
      const { from, to } = edge.dataset;
      const kind = classes.includes("hw-trigger") ? undefined : path?.arrows.get(`${from} ${to}`);
      const isDim = path || !matches[from] || !matches[to];
      edge.setAttribute("class", kind ? `hw-edge hw-lit hw-${kind}` : classes + (isDim ? " hw-dim" : ""));
    }
    for (const kind of ["mapped", "indirect", "possible"]) {
      document.querySelector(`.hw-key-${kind}`).hidden = !document.querySelector(`.hw-edge.hw-${kind}`);
    }
    const count = `${name || type ? `${matches.filter(Boolean).length} of ` : ""}${nodes.length}`;
    byId("status").textContent = path ? `${path.words}. Esc clears it.` : `${count} node${nodes.length === 1 ? "" : "s"}`;
  };

  const columnButton = (number, column, index, path) => {
    const picked = state.get("of") === nodes[number].id && state.get("column") === column.name;
    const onclick = () => {
      choose(picked ? { of: null, column: null } : { of: nodes[number].id, column: column.name });
      panel.querySelectorAll(".column")[index].focus();
    };
    const className = path?.nodes.get(number)?.columns.has(column.name) ? "column lit" : "column";
    const facts = [column.placeholder ? "not declared" : column.type, ...(column.tags ?? [])].filter(Boolean);
    return element(
      "button",
      { className, onclick, ariaPressed: String(picked), title: column.description ?? "" },
      element("code", {}, column.name),
      element("small", {}, facts.join(" · ")),
    );
  };

  const showDetails = (path) => {
    const number = numbers.get(state.get("node"));
    const node = nodes[number];
    panel.hidden = !node;
    if (!node) return;
    const facts = Object.entries({
      Kind: [node.filter, node.subType, node.superuser && "superuser"].filter(Boolean).join(" · "),
      Workspace: node.workspace,
      Owners: node.owners?.join(", "),
      Tags: node.tags?.join(", "),
    }).filter(([, value]) => value);
    const notices = [
      node.deprecated !== undefined && `Deprecated. ${node.deprecated}`,
      node.placeholder && "Lineage names it, but nobody has declared it.",
    ];
    const access = [...node.access, ...(node.grantsUnknown ? ["Its full list of grants is not known."] : [])];
    const section = (heading, items) => (items.length ? [element("h3", {}, heading), ...items] : []);
    panel.replaceChildren(
      element(
        "div",
        { className: "heading" },
        cards[number].querySelector(".hw-icon").cloneNode(true),
        element("h2", {}, node.name),
        element("button", { ariaLabel: "Close", onclick: close }, "×"),
      ),
      element("code", { className: "uri" }, ...breakable(node.uri)),
      ...notices.filter(Boolean).map((notice) => element("p", { className: "notice" }, notice)),
      element("p", {}, node.description ?? ""),
      element("dl", {}, ...facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)])),
      ...section(
        "Columns · pick one to see its path",
        node.columns.map((column, index) => columnButton(number, column, index, path)),
      ),
      ...section(
        "Grants and roles",
        access.map((line) => element("p", { className: "access" }, line)),
      ),
    );
  };

  const show = () => {
    const path = litPath();
    showGraph(path);
    showDetails(path);
  };

  const close = () => {
    cards[numbers.get(state.get("node"))]?.querySelector(".hw-head").focus();
    choose({ node: null });
  };

  const load = () => {
    state = new URLSearchParams(location.hash.slice(1));
    nameInput.value = state.get("name") ?? "";
    typeInput.value = state.get("type") ?? "";
    show();
  };

  nodes.forEach((node, number) => {
    const head = cards[number].querySelector(".hw-head");
    const open = () => choose(node.kind === "column" ? { node: node.uri, of: node.uri, column: node.name } : { node: node.id });
    head.setAttribute("role", "button");
    head.addEventListener("click", open);
    head.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      open();
      panel.focus();
    });
  });
  for (const input of [nameInput, typeInput]) input.addEventListener("input", () => choose({ [input.id]: input.value }));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.target === nameInput) return;
    if (!state.has("column")) return close();
    choose({ of: null, column: null });
    panel.focus();
  });
  byId("theme").addEventListener("click", () => {
    const root = document.documentElement.dataset;
    const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.theme = isDark ? "light" : "dark";
  });
  window.addEventListener("hashchange", load);
  load();
}
