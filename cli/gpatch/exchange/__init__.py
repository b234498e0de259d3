"""Series in other forms: quilt, mailboxes, bundles and docs."""
