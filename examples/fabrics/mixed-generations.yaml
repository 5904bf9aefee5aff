# GPU servers on the split ports of an HDR switch, and storage on an older one.
version: 1
defaults:
  speed: hdr
  length: 2m
hosts:
  - name: gpu[01-04]
    type: dgx-a100
    adapters: mlx5_0
  - name: storage[0-1]
    adapters:
      - speed: hdr100 # 50 Gb/s, as the switch is EDR
switches:
  - name: new
    ports: 80 # as a 40-port switch shows itself when it can split
    split: 1-8
  - name: old
    ports: 36
    speed: edr
links:
  - gpu[01-04] -- new:[1-4]
  - storage[0-1] -- old
  - ends: new:[77,79] -- old:[35-36]
    length: 30m
