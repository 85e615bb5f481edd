from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
pending_manager = pool.submit(get_user, "dee")
order_ids = list_orders("umbrella")
lines = []
for order_id, order in zip(order_ids, pool.map(get_order, order_ids)):
    if order["status"] != "delivered":
        lines.append(f"Order {order_id} is {order['status']} (${order['total']:.2f})")

manager = pending_manager.result()
if lines:
    receipt = send_message(manager["email"], "Outstanding orders:\n" + "\n".join(lines))
    print(f"Sent {receipt['id']} about {len(lines)} orders")
else:
    print("Everything has been delivered")
