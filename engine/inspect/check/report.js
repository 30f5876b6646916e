"use strict";
// Whatever comes from the set is added as a text node, and never parsed.

const facts = JSON.parse(document.getElementById("facts").textContent);
const inputs = facts.inputs.map(([name, split, width, height, thumbnail]) => ({
  name, split, width, height, thumbnail,
}));
const splits = Object.keys(facts.splits);
const hasSplits = splits.some((split) => split !== "all");
const CARDS_A_PAGE = 12, CLASSES_A_PAGE = 20, MOST_NOTES = 4, MOST_NAMED_SHAPES = 8;

const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 12 });
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children.flat(3).filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const badge = (split) => split !== "all" && html("span", { class: `split ${split}` }, split);

function command(text) {
  const code = html("code", {}, text), button = html("button", {}, "Copy");
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(text).then(() => {
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy"), 1500);
    });
  };
  return html("div", { class: "command" }, code, button);
}

// A page of rows at a time, with a search. `draw` gets those rows and the words that are sought.
function paged(rows, size, textOf, draw) {
  const view = html("div", {}), place = html("span", { class: "faint" });
  const search = html("input", { type: "search", placeholder: "Search", "aria-label": "Search" });
  const page = html("input", { type: "number", min: 1, value: 1, "aria-label": "Page" });
  const back = html("button", {}, "Previous"), next = html("button", {}, "Next");
  let matching = rows, texts;

  function show(wanted) {
    const last = Math.max(Math.ceil(matching.length / size), 1);
    const shown = Math.min(Math.max(Math.floor(wanted) || 1, 1), last), start = (shown - 1) * size;
    const part = matching.slice(start, start + size);
    [page.value, page.max, back.disabled, next.disabled] = [shown, last, shown === 1, shown === last];
    place.textContent = part.length
      ? `${number(start + 1)} to ${number(start + part.length)} of ${number(matching.length)}`
      : "Nothing matches";
    view.replaceChildren(draw(part, search.value.toLowerCase()));
  }
  search.oninput = () => {
    const sought = search.value.toLowerCase();
    texts ??= rows.map((row) => textOf(row).toLowerCase());
    matching = rows.filter((_, index) => texts[index].includes(sought));
    show(1);
  };
  page.onchange = () => show(+page.value);
  back.onclick = () => show(+page.value - 1);
  next.onclick = () => show(+page.value + 1);
  show(1);
  return [rows.length > size && html("div", { class: "pager" }, search, place, back, page, next), view];
}

// Pictures

function shape({ name, colour, outlines, dots, isFaulty }, unit, isNamed, height) {
  const points = [...outlines.flat(), ...dots];
  const [left, top] = [0, 1].map((axis) => Math.max(Math.min(...points.map((point) => point[axis])), 0));
  const at = { x: left + 3 * unit, y: Math.min(top + 13 * unit, height), "font-size": 12 * unit };
  return svg("g", { class: isFaulty ? "faulty" : "" },
    svg("title", {}, name),
    outlines.map((outline) => svg("polygon", { points: outline.join(" "), stroke: colour })),
    dots.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5 * unit, fill: colour })),
    points.length && isNamed && svg("text", { ...at, fill: isFaulty ? "#fff" : colour }, shortened(name, 24)));
}

function picture({ name, width, height, thumbnail: { jpeg, shapes } }) {
  // A margin shows what reaches past the edge.
  const unit = Math.max(width / 240, height / 170);
  const margin = shapes.some((each) => each.isFaulty) ? 22 * unit : 0;
  const viewBox = `${-margin} ${-margin} ${width + 2 * margin} ${height + 2 * margin}`;
  return svg("svg", { class: "frame", viewBox, role: "img", "aria-label": name },
    svg("image", { href: `data:image/jpeg;base64,${jpeg}`, width, height, preserveAspectRatio: "none" }),
    shapes.map((each) => shape(each, unit, each.isFaulty || shapes.length <= MOST_NAMED_SHAPES, height)));
}

function figure(input) {
  const { name, split, width, height, thumbnail } = input, base = name.lastIndexOf("/") + 1;
  return html("figure", {},
    thumbnail && picture(input),
    html("figcaption", {},
      html("div", { class: "name" }, html("span", { class: "faint" }, name.slice(0, base)), name.slice(base)),
      width && html("div", { class: "faint" }, badge(split), `${width} × ${height}`),
      thumbnail?.caption && html("div", { class: "caption faint" }, thumbnail.caption)));
}

// Findings

function card([members, notes, mend], sought, isAlone) {
  const isSought = (text) => text.toLowerCase().includes(sought);
  const soughtFirst = (all, textOf) =>
    [...all.filter((each) => isSought(textOf(each))), ...all.filter((each) => !isSought(textOf(each)))];
  const more = (all, most) =>
    all.length > most && html("div", { class: "note faint" }, `and ${number(all.length - most)} more`);
  const shown = soughtFirst(members.map((each) => inputs[each]), (input) => input.name);
  return html("article", { class: "finding panel" },
    html("div", { class: "pictures" }, shown.slice(0, facts.shownOfAGroup).map(figure)),
    more(members, facts.shownOfAGroup),
    soughtFirst(notes, String).slice(0, MOST_NOTES).map((note) => html("div", { class: "note" }, note)),
    more(notes, MOST_NOTES),
    mend !== null && !isAlone && command(`${facts.run} ${mend}`.trimEnd()));
}

const isOfGroups = (section) => section.findings[0]?.[0].length > 1;
const toneOf = (section) => (!section.findings.length ? "faint" : section.is_grave ? "grave" : "mild");

function findings(section) {
  const count = counted(section.findings.length, isOfGroups(section) ? "group" : "file");
  const textOf = ([members, notes]) => [members.map((each) => inputs[each].name), notes].flat().join("\n");
  const lacksPicture = ([[first]]) => inputs[first].width && !inputs[first].thumbnail;
  const draw = (part, sought) => html("div", {},
    part.some(lacksPicture) &&
      html("p", { class: "faint" }, "Only the first pages have thumbnails. To see these, check them with --include."),
    html("div", { class: isOfGroups(section) ? "groups" : "cards" },
      part.map((each) => card(each, sought, section.findings.length === 1))));
  return html("section", { id: section.key },
    html("h2", {}, `${section.title} `, html("span", { class: toneOf(section) }, count)),
    html("p", { class: "faint" }, section.meaning),
    command(section.command),
    paged(section.findings, CARDS_A_PAGE, textOf, draw));
}

// Plots

function ticks(top, least = 0) {
  const rough = Math.max(top / 5, least), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.floor(top / step + 1e-9) + 1 }, (_, index) => index * step);
}

const label = (x, y, anchor, text, more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, text);
const upright = (y, text) => label(0, 0, "middle", text, { transform: `translate(11 ${y}) rotate(-90)` });

function histogram({ title, axis, width, limit, counts }) {
  const [left, right, top, bottom] = [62, 368, 18, 180];
  const most = Math.max(...counts), end = width * counts.length;
  const x = (value) => left + (value / end) * (right - left);
  const y = (count) => bottom - (count / most) * (bottom - top);
  const bar = (count, bin) => {
    const height = Math.max(bottom - y(count), 3); // a single outlier must show among a million
    const place = { x: x(bin * width), y: bottom - height, width: (x(width) - left) * 0.88, height };
    const kind = (bin + 0.5) * width < limit ? "under" : "all";
    return svg("rect", { ...place, class: kind }, svg("title", {}, counted(count, "input")));
  };
  return html("div", { class: "panel" },
    html("h3", {}, title),
    svg("svg", { class: "plot", viewBox: "0 0 380 220", role: "img", "aria-label": `Inputs by ${axis}` },
      ticks(most, 1).map((count) => [
        svg("line", { x1: left, x2: right, y1: y(count), y2: y(count) }),
        label(left - 6, y(count) + 4, "end", number(count)),
      ]),
      ticks(end).map((value) => [
        svg("line", { x1: x(value), x2: x(value), y1: bottom, y2: bottom + 4 }),
        label(x(value), bottom + 16, "middle", number(value)),
      ]),
      counts.map((count, bin) => count && bar(count, bin)),
      svg("line", { class: "limit", x1: x(limit), x2: x(limit), y1: top - 4, y2: bottom }),
      label(x(limit), top - 8, "middle", `limit ${number(+limit.toPrecision(3))}`, { class: "under" }),
      label((left + right) / 2, 215, "middle", axis),
      upright((top + bottom) / 2, "Inputs")));
}

const imagesOf = ([, counts]) => sum(splits.map((split) => counts[split].images));

function classBars(rows, most) {
  const [left, right, pitch] = [150, 540, 26], bottom = Math.max(rows.length, 2) * pitch + 4;
  const x = (count) => left + (count / most) * (right - left);
  const bars = ([name, counts], row) => {
    let start = 0;
    return [label(left - 8, row * pitch + 18, "end", shortened(name, 18)), splits.map((split) => {
      const from = x(start), to = x((start += counts[split].images));
      return svg("rect", { class: split, x: from, y: row * pitch + 5, width: to - from, height: pitch - 8 });
    })];
  };
  return svg("svg", { class: "plot", viewBox: `0 0 570 ${bottom + 38}`, role: "img", "aria-label": "Images by class" },
    ticks(most, 1).map((count) => [
      svg("line", { x1: x(count), x2: x(count), y1: 0, y2: bottom + 4 }),
      label(x(count), bottom + 16, "middle", number(count)),
    ]),
    rows.map(bars),
    label((left + right) / 2, bottom + 34, "middle", "Images"),
    upright(bottom / 2, "Class"));
}

function classes() {
  const rows = [...facts.classes].sort((one, other) => imagesOf(other) - imagesOf(one));
  const hasObjects = rows.some(([, counts]) => splits.some((split) => counts[split].objects));
  const cell = ({ images, objects }) => html("td", { class: images ? "" : "mild" },
    number(images), hasObjects && html("span", { class: "faint" }, ` / ${number(objects)}`));
  const draw = (part) => html("div", { class: "classes" },
    html("div", { class: "panel" },
      html("h3", {}, "Images by class ", splits.map(badge)),
      classBars(part, imagesOf(rows[0]))),
    html("div", { class: "panel" },
      html("h3", {}, hasObjects ? "Images / objects" : "Images"),
      html("table", {},
        html("tr", {}, ["Class", ...splits].map((title) => html("th", {}, title))),
        part.map(([name, counts]) =>
          html("tr", {}, html("td", {}, name), splits.map((split) => cell(counts[split])))))));
  return paged(rows, CLASSES_A_PAGE, ([name]) => name, draw);
}

// The page

function header(found) {
  const sizes = splits.map((split) => `${number(facts.splits[split])} ${split === "all" ? "in no split" : split}`).join(", ");
  const read = `${counted(sum(Object.values(facts.splits)), "input")} read${hasSplits ? `: ${sizes}` : ""}. `;
  const [tone, verdict] = found.some((section) => section.is_grave)
    ? ["grave", "Mend this set before training on it."]
    : found.length ? ["mild", "Nothing is broken, but some pictures deserve a look."] : ["sound", "Nothing was found."];
  const tile = (section) => html("a", section.findings.length ? { href: `#${section.key}` } : {},
    html("b", { class: toneOf(section) }, number(section.findings.length)), section.title);
  return html("header", {},
    html("h1", {}, html("span", { class: "faint" }, "pixmill check "), facts.src),
    html("p", {}, read, html("b", { class: tone }, verdict), " ",
      splits.length && html("a", { href: "#set" }, "Plots and classes")),
    html("nav", {}, facts.sections.map(tile)),
    facts.warnings.map((warning) => html("p", { class: "warning" }, `Warning: ${warning}`)),
    found.length && [html("h3", {}, "A copy of the set with all findings mended or left out"), command(facts.mendAll)]);
}

const found = facts.sections.filter((section) => section.findings.length);
document.title = `pixmill check ${facts.src}`;
filled(document.body, { class: hasSplits ? "has-splits" : "" }, [
  header(found),
  found.map(findings),
  splits.length && html("section", { id: "set" },
    html("h2", {}, "The whole set"),
    html("div", { class: "plots" }, facts.histograms.map(histogram)),
    classes()),
]);
