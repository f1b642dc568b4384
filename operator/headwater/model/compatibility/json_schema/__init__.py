"""JSON Schema compatibility: a change breaks if it refuses a valid document, or takes away what readers rely on."""
