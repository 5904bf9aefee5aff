# 16 hosts on HDR100, under two leaves and two spines with full bisection.
version: 1
defaults:
  speed: hdr
  switch-latency: 130ns
hosts:
  - name: node[01-16]
    addr: 127.0.1.1 # node02 has 127.0.1.2, and so on
switches:
  - name: leaf[0-1]
    ports: 40
  - name: spine[0-1]
    ports: 40
links:
  - ends: node[01-16] -- leaf[0-1]:[1-8]
    speed: hdr100
    latency: 10ns
  - leaf[0-1]:[37-38] -- spine0
  - leaf[0-1]:[39-40] -- spine1
