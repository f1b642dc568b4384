name: money
