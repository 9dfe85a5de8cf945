"""What every stage needs: errors, limits, paths, mapped files and the cache."""
