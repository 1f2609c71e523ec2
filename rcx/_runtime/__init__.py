"""What any numerical program needs: threads, limits, caches, devices and the compiler."""
