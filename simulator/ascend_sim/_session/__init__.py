"""The neutral core: options, findings and their record. It knows no kernel language and no device."""
