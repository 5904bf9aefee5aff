# The preset small, with one uplink that has trained down to a single lane and
# one host at the end of 2 km of fibre.
version: 1
base: small
links:
  - ends: leaf0:5 -- spine0:1
    width: 1
  - ends: host7 -- leaf1:4
    latency: 10us
