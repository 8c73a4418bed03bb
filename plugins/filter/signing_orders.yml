---
DOCUMENTATION:
  name: signing_orders
  short_description: List the certificate requests to sign
  description: Internal to the collection's roles. It may change in any release.
