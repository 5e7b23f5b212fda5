"""MemberDesk's screens, one module to an area of the menu."""
