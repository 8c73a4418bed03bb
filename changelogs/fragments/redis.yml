---
minor_changes:
  - site - adopts Redis 7.0 and 7.2, and sets up or adopts Valkey 7.2. Any other Redis is refused with the way forward.
  - upgrade - takes Redis 7.0 and 7.2 to Valkey in place, under a new service.
  - valkey_server - ``valkey_server_modules`` loads server modules, before the users and settings that name them.
  - valkey_info, valkey_node - the option ``product`` names Redis's programs, and ``valkey_info`` returns a server's ``product``.
bugfixes:
  - site - a directive that waits for a restart is no longer lost when Sentinel rewrites the former primary's file.
  - site - after restarting a primary under Sentinel, it waits for every Sentinel, where it could end with "Still to do".
