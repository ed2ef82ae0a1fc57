// node tokens.js FILE: prints how many tokens (o200k_base) each string of a JSON array has.

import { readFileSync } from "node:fs";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

const texts = JSON.parse(readFileSync(process.argv[2], "utf8"));
console.log(JSON.stringify(texts.map((text) => countTokens(text))));
