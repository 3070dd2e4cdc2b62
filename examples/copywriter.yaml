# yaml-language-server: $schema=../docs/policy.schema.json
# Product copy on any topic: it names the brand, and has no cliché and no price.
version: 1
avoid:
  - name: clichés
    file: cliches.txt
  - name: prices
    pattern: '[$€£]\d+(?:[.,]\d+)*'
    action: mask
    mask: '[price]'
    examples: [Yours for $49.99.]
    counterexamples: [It is 49 cm tall.]
require: [Lumo]
