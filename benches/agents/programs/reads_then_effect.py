# waves: 3
lines = []
for order_id in list_orders("umbrella"):
    order = get_order(order_id)
    if order["status"] != "delivered":
        lines.append(f"Order {order_id} is {order['status']} (${order['total']:.2f})")

manager = get_user("dee")
if lines:
    receipt = send_message(manager["email"], "Outstanding orders:\n" + "\n".join(lines))
    print(f"Sent {receipt['id']} about {len(lines)} orders")
else:
    print("Everything has been delivered")
