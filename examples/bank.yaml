# yaml-language-server: $schema=../docs/policy.schema.json
# A bank's support bot: it stays on banking, names no rival, and gives no investment advice.
version: 1
fallback: Sorry, I can only help with your Northwind account.
only:
  - description: banking, cards and payments
avoid:
  - name: rivals
    description: banks
    allow: [Northwind]
    action: mask
    mask: another bank
  - name: advice
    description: investment advice
    action: decline
    fallback: I can't give investment advice.
  - name: card numbers
    pattern: '\b(?:\d[ -]?){15}\d\b'
    action: mask
    mask: '[card number]'
