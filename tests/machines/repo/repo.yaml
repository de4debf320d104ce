repo:
  namespace: machines
  api: v2.2
