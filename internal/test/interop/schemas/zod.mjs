// Prints schemas made with Zod, each with Ajv's verdict on every sample.
import { Ajv } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { z } from "zod";

const formats = `email uuid uuidv4 guid url httpUrl hostname emoji nanoid cuid cuid2 ulid xid ksuid ipv4 ipv6 cidrv4 cidrv6
  mac base64 base64url hex e164 jwt`.split(/\s+/);
const tree = z.object({ name: z.string(), get children() { return z.array(tree).optional(); } });
const box = z.object({ kind: z.literal("box"), side: z.number().positive() });
const disc = z.strictObject({ kind: z.literal("disc"), radius: z.number() });
const types = {
  ...Object.fromEntries(formats.map((name) => [name, z[name]()])),
  ...Object.fromEntries(["date", "time", "datetime", "duration"].map((name) => [name, z.iso[name]()])),
  offset: z.iso.datetime({ offset: true }),
  htmlEmail: z.email({ pattern: z.regexes.html5Email }),
  unicodeEmail: z.email({ pattern: z.regexes.unicodeEmail }),
  rfcEmail: z.email({ pattern: z.regexes.rfc5322Email }),
  domain: z.string().regex(z.regexes.domain),
  md5: z.hash("md5"),
  lowercase: z.string().lowercase(),
  affixes: z.string().startsWith("a").endsWith("m").includes("@"),
  tagKey: z.string().regex(/^(?!aws:).*$/),
  long: z.string().regex(/^.{1,2048}$/),
  spaces: z.string().regex(/^\s+$/),
  password: z.string().regex(/^(?=.*\d)(?=.*[A-Z]).{8,}$/),
  letters: z.string().regex(/^\p{Letter}+$/u),
  greek: z.string().regex(/^\p{Script=Greek}+$/u),
  doubled: z.string().regex(/^(?<c>\w)\k<c>$/),
  behind: z.string().regex(/(?<!\.)com\b/),
  template: z.templateLiteral([z.number(), z.enum(["px", "em"])]),
  length: z.string().min(2).max(Number.MAX_SAFE_INTEGER),
  int: z.int().nonnegative(),
  step: z.number().gt(0).lt(10).multipleOf(0.5),
  nullable: z.string().nullable(),
  choice: z.literal(["a", 1, true, null]),
  tuple: z.tuple([z.string()], z.number()),
  record: z.record(z.string().min(2), z.number()),
  shapes: z.array(z.discriminatedUnion("kind", [box, disc])),
  both: z.intersection(box, z.object({ name: z.string() })),
  tree,
  never: z.never(),
};

const samples = [
  "", "a", "aa", "abc", "Passw0rdy", " \u00a0\ufeff", "\u0085", "a\n", "é", "αβγ", "😀", "👩‍👩‍👧", "🇳🇴", "12px", "1.5em", "aws:x", "x".repeat(2049),
  "ada@example.com", ".ada@example.com", "a..b@example.com", "é@example.com", "example.com", "-a.example.com", "dotcom", "https://example.com/a",
  "123e4567-e89b-42d3-a456-426614174000", "V1StGXR8_Z5jdHi6B-myT", "cjld2cjxh0000qzrmn831i7rn", "01ARZ3NDEKTSV4RRFFQ69G5FAV",
  "9m4e2mr0ui3e8a215n4g", "0ujtsYcgvSTl8PAuAdqWYSMnLOv", "192.0.2.1", "192.0.2.256", "192.0.2.0/24", "2001:db8::1", "2001:db8::/32",
  "00:1a:2b:3c:4d:5e", "aGk=", "d41d8cd98f00b204e9800998ecf8427e", "+15555550100", "2024-02-29", "2026-02-29", "03:04:05",
  "2026-01-02T03:04:05Z", "2026-01-02T03:04:05+01:00", "P1DT2H", "P1W", "P", "PT", "P1W2D",
  0, 1, -1, 1.5, 1.25, 10, true, null, [], ["a", 1, 2], ["a", "b"], {}, { a: 1 }, { ab: 1 },
  [{ kind: "box", side: 1 }, { kind: "disc", radius: 0 }], [{ kind: "box", side: 0 }], [{ kind: "disc", radius: 1, side: 1 }],
  { kind: "box", side: 1, name: "a" }, { name: "a", children: [{ name: "b", children: [] }] }, { name: "a", children: [{}] },
];

// Some of Zod's patterns compile only without the Unicode flag.
function regExp(source, flags) {
  try {
    return new RegExp(source, flags);
  } catch {
    return new RegExp(source);
  }
}

const cases = [];
for (const [target, Validator] of [["draft-2020-12", Ajv2020], ["draft-07", Ajv]]) {
  const ajv = new Validator({ strict: false, validateFormats: false, code: { regExp } });
  for (const [name, v] of Object.entries(types)) {
    const schema = z.toJSONSchema(z.object({ v }), { target, io: "input" });
    const validate = ajv.compile(schema);
    cases.push({ name: `${name}_${target}`, schema, valid: samples.map((v) => validate({ v })) });
  }
}
console.log(JSON.stringify({ samples, cases }));
