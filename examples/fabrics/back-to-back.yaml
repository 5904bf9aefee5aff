# Two hosts joined by one cable, with no switch.
version: 1
hosts: [server, client]
links:
  - server -- client
