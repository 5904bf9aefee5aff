# Four hosts with an adapter on each of two rails, and a storage server whose
# one dual-port adapter reaches both.
version: 1
hosts:
  - name: gpu[0-3]
    adapters: mlx5_[0-1]
  - name: storage
    adapters:
      - device: mlx5_0
        ports: 2
        guid: 0x0200000000a00100
switches:
  - rail[0-1]
links:
  - gpu[0-3]/mlx5_0 -- rail0
  - gpu[0-3]/mlx5_1 -- rail1
  - storage:[1-2] -- rail[0-1]
  - rail0:[63-64] -- rail1:[63-64]
