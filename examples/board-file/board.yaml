extends: bare.yaml
registers:
  - {name: OSC_CONTROL, address: 0x40048000}
  - name: OSC_STATUS
    address: 0x40048004
    follows: {0: OSC_CONTROL.0}  # ready as soon as it is turned on
  - name: CLOCK_SELECT
    address: 0x40048008
    follows: {5..4: 1..0}        # the source in use is the one that was asked for
