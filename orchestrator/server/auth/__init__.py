"""Who is asking (`authenticators`, `company`, `principal`), and whether they may (`authority`)."""
