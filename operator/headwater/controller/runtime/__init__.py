"""What any operator needs: watches, a cache, a work queue, leader election and conditions."""
