# One host with an adapter on each of two leaves, so that one process can hold
# both ends of a connection.
version: 1
hosts:
  - name: host
    adapters: ibfab[0-1]
switches:
  - leaf[0-1]
  - spine0
links:
  - host/ibfab0 -- leaf0
  - host/ibfab1 -- leaf1
  - leaf[0-1] -- spine0
