repo:
  namespace: core
  api: v2.2
