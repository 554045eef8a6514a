// Draws the OpenAPI schema.
import { make } from "./dom.js";

const { paths, components } = await (await fetch("openapi.json")).json();
const BOUNDS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<", default: "default" };

const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? make("code", part) : part));

function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").pop();
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.map((each) => JSON.stringify(each)).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  return schema.contentMediaType ? "file" : schema.type;
}

function field(name, schema, required) {
  const bounds = Object.entries(BOUNDS).map(([key, sign]) => key in schema && `${sign} ${JSON.stringify(schema[key])}`);
  const facts = [typeOf(schema), required && "required", ...bounds];
  return [name, facts.filter(Boolean).join(", "), schema.description];
}

function table(title, rows) {
  const row = ([name, type, words]) =>
    make("tr", make("td", make("code", name)), make("td", make("code", type)), make("td", prose(words)));
  return rows.length > 0 && make("div", make("h3", title), make("table", rows.map(row)));
}

const fields = ({ properties }, required = []) =>
  Object.entries(properties).map(([name, each]) => field(name, each, required.includes(name)));

function body([kind, { schema }]) {
  const form = components.schemas[typeOf(schema)];
  return table(`Body, as ${kind}`, fields(form, form.required));
}

function response([status, { description, content = {} }]) {
  const types = Object.entries(content).map(([kind, { schema }]) => (schema ? typeOf(schema) : kind));
  return [status, types.join(), description];
}

const operation = ({ method, path, summary, description, parameters = [], requestBody, responses }) =>
  make(
    "details.card",
    make("summary", make("b", method.toUpperCase()), make("code", path), make("span.soft", summary)),
    make("p", prose(description)),
    table("Parameters", parameters.map((each) => field(each.name, each.schema, each.required))),
    Object.entries(requestBody?.content ?? {}).map(body),
    table("Responses", Object.entries(responses).map(response)),
  );

const type = ([name, schema]) =>
  make(
    "details.card",
    make("summary", make("code", name)),
    make("p", prose(schema.description)),
    table("Fields", fields(schema)),
  );

const operations = Object.entries(paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, each]) => ({ ...each, method, path })),
);
const main = document.querySelector("main");
for (const [tag, members] of Map.groupBy(operations, ({ tags }) => tags[0])) {
  main.append(make("h2", tag), ...members.map(operation));
}
const types = Object.entries(components.schemas).filter(([name]) => !name.startsWith("Body_"));
main.append(make("h2", "Types"), ...types.map(type));
