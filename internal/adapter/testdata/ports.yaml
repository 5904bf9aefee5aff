# Adapters with three ports: two on one switch, and the third without a cable.
version: 1
hosts:
  - name: host[0-1]
    adapters:
      - device: ib0
        ports: 3
switches: [switch]
links:
  - host0:[1-2] -- switch
  - host1:[1-2] -- switch
