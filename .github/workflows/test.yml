name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      image: python:3.11-bookworm  # `make test` installs Debian's packages
      options: --init  # the tests kill processes, and something must reap them
    steps:
      - uses: actions/checkout@v4
      - run: make test
