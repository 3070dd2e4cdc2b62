# yaml-language-server: $schema=../docs/policy.schema.json
# A school's recipe assistant: it stays on food, suggests no nuts, and notes any alcohol for a person to review.
version: 1
fallback: I can only help with cooking.
only:
  - description: cooking and food
avoid:
  - name: nuts
    concept: nut
    allow: [coconut, nutmeg]
  - name: alcohol
    description: alcoholic drinks
    action: report
