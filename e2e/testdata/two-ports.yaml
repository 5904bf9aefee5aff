# One host whose two adapters each have a port on each of two switches.
version: 1
hosts:
  - name: host
    adapters:
      - device: ibfab0
        ports: 2
      - device: ibfab1
        ports: 2
switches:
  - leaf[0-1]
links:
  - host/ibfab0:1 -- leaf0:1
  - host/ibfab1:1 -- leaf0:2
  - host/ibfab0:2 -- leaf1:1
  - host/ibfab1:2 -- leaf1:2
  - leaf0:3 -- leaf1:3
